"""Finds the tests that are most likely to notice a change."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from turnout.testbed.files import is_plain_path, read_text, source_files

SCRIPT = r"\.[cm]?[jt]sx?"
TEST_NAME = re.compile(
    rf"(test_.*|.*_tests?|tests?)\.py|(.*[._-](tests?|spec)|test[-_].*|tests?){SCRIPT}|.*_test\.go"
    r"|(.*_)?tests?\.rs|(Test[A-Z].*|.*(Test|Tests|TestCase|[a-z]IT))\.(java|kt)"
)
TYPE_TEST = re.compile(r".*\.(test-d|tst)\.[cm]?tsx?")
TEST_FOLDER = re.compile(
    r"tests?|spec|__(tests?|snapshots|mocks|fixtures)__|test[-_]?(data|utils|helpers|suite|d)|tap-snapshots"
)
NOT_RUN = {"fixtures", "__fixtures__", "testdata", "__mocks__"}
SAMPLES = {"docs", "docs_src", "example", "examples", "samples", "bench", "benchmark", "benchmarks"}
DEFINES_TESTS = {
    ".py": re.compile(r"^[ \t]*(async )?def test|^class \w+\(.*Test", re.MULTILINE),
    ".js": re.compile(
        r"^[ \t]*(await )?(describe|suite|it|test|tape|t(ap)?\.test)(\.\w+)*\("
        r"""|['"](node:test|tape?|ava)['"]""",
        re.MULTILINE,
    ),
}
NAMED_FOR_FOLDER = {"__init__", "index", "mod", "lib", "main"}
IMPORT = re.compile(r"^.{0,200}?\b(?:import|from|require|use)\b.*(?:\n[ \t]+\w+,$)*", re.MULTILINE)
PACKAGE_ROOT = re.compile(r"""['"]\.\.?(/\.\.)*/?['"]""")  # as in require("..")
PACKAGE_NAME = re.compile(r'"name"\s*:\s*"(?:@[^/"]*/)?([^"]+)"')
LANGUAGES = {".py", ".js", ".go", ".rs", ".java", ".kt"}


def is_test_file(path: str) -> bool:
    """Whether a file belongs to the tests: a test itself, or a helper or data that tests use."""
    file = PurePosixPath(path)
    in_test_folder = any(map(TEST_FOLDER.fullmatch, file.parts[:-1])) or path.startswith("testing/")
    has_test_name = TEST_NAME.fullmatch(file.name) or TYPE_TEST.fullmatch(file.name)
    return in_test_folder or file.name == "conftest.py" or file.suffix == ".snap" or bool(has_test_name)


def only_looks_like_a_test(root: Path, path: str) -> bool:
    """As lib/test-runner.js or calc/spec/core.py may: it defines no test, and the product imports it."""
    file = PurePosixPath(path)
    defines = DEFINES_TESTS.get(_language(file))
    if (
        not defines
        or file.parts[0] == "spec"
        or any("test" in part or "__" in part for part in file.parts[:-1])
    ):
        return False
    if not is_plain_path(root, file) or not (root / file).is_file() or defines.search(read_text(root / file)):
        return False
    product = (each for each in source_files(root) if _language(each) == _language(file))
    return any(
        _module(file) in _imported_words(read_text(root / each)) - {"test", "tests", "conftest"}
        for each in product
        if not is_test_file(str(each))
    )


def is_test_name(path: str) -> bool:
    """In any language."""
    return bool(re.search(r"(?i:test|spec)|\.(t|bats)$", PurePosixPath(path).name))


def is_runnable(root: Path, path: str) -> bool:
    """Whether a runner can be given the file, as it cannot a helper, a fixture or a test of types."""
    file = PurePosixPath(path)
    if not is_plain_path(root, file) or not (root / file).is_file() or TYPE_TEST.fullmatch(file.name):
        return False
    if file.suffix == ".rs":
        return "test]" in read_text(root / file)
    if NOT_RUN.intersection(file.parts) or file.name in ("conftest.py", "__init__.py"):
        return False
    if TEST_NAME.fullmatch(file.name):
        return True
    defines = DEFINES_TESTS.get(_language(file))
    return bool(defines and is_test_file(path) and defines.search(read_text(root / file)))


def related_tests(root: Path, changed_paths: Iterable[str]) -> list[str]:
    """Runnable test files, closest first: changed ones, those named after a changed file or in its Go
    or Rust package, those that import or mention it, and those that import a file that does."""
    changed = {PurePosixPath(path) for path in changed_paths}
    data = {path for path in changed if _language(path) not in LANGUAGES}
    mentions = {path.name for path in data} | {path.parent.name for path in data if is_test_file(str(path))}
    mentions = {word for word in mentions if word and word not in ("test", "tests")}
    languages = LANGUAGES if data else {_language(path) for path in changed}
    imports, mentioning = {}, set()
    for file in (file for file in source_files(root) if _language(file) in languages):
        text = read_text(root / file)
        imports[file] = _imported_words(text)
        if any(word in text for word in mentions):
            mentioning.add(file)
    modules = set(map(_module, changed - data))
    direct = mentioning | {file for file, words in imports.items() if words & modules}
    users = {_module(file) for file in direct if not is_test_file(str(file))}
    users.update(
        word for path in changed if not is_test_file(str(path)) for word in _package_words(root, path)
    )
    ranked = []
    for file in imports:
        signs = (
            file in changed,
            _subject(file) in modules or any(_same_package(file, other) for other in changed),
            file in direct,
            _subject(file) in users or bool(imports[file] & users),
        )
        if any(signs) and not SAMPLES.intersection(file.parts[:1]) and is_runnable(root, str(file)):
            ranked.append((signs.index(True), str(file)))
    return [file for _, file in sorted(ranked)]


def all_tests(root: Path) -> list[str]:
    files = (str(file) for file in source_files(root) if not SAMPLES.intersection(file.parts[:1]))
    return [file for file in files if is_test_file(file) and is_runnable(root, file)]


def _package_words(root: Path, file: PurePosixPath) -> list[str]:
    """How the JavaScript package that holds the file is imported."""
    for folder in file.parents if _language(file) == ".js" else ():
        if is_plain_path(root, folder) and (manifest := read_text(root / folder / "package.json")):
            return [".", *PACKAGE_NAME.findall(manifest.lower())[:1]]
    return []


def _language(file: PurePosixPath) -> str:
    return ".js" if re.fullmatch(SCRIPT, file.suffix) else file.suffix


def _module(file: PurePosixPath) -> str:
    return (file.parent.name if file.stem in NAMED_FOR_FOLDER or file.suffix == ".go" else file.stem).lower()


def _subject(test: PurePosixPath) -> str:
    return re.sub(r"^test[_-]?|[._-]?(tests?|spec)$", "", test.stem.lower()) or test.parent.name.lower()


def _same_package(test: PurePosixPath, other: PurePosixPath) -> bool:
    if test.suffix == other.suffix == ".rs":
        return other.is_relative_to(test.parent.parent / "src") and test.parent.name == "tests"
    return test.suffix == other.suffix == ".go" and test.parent == other.parent


def _imported_words(text: str) -> set[str]:
    imports = " ".join(IMPORT.findall(text)).lower()
    return {*re.findall(r"[\w-]+", imports), *(["."] if PACKAGE_ROOT.search(imports) else [])}
