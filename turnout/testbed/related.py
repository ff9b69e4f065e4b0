"""Finds the tests that are most likely to notice a change."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from turnout.testbed.files import read_text, source_files

SCRIPT = r"\.[cm]?[jt]sx?"
TEST_NAME = re.compile(
    rf"(test_.*|.*_test|tests)\.py|(.*[._-](test|spec)|test-.*|test){SCRIPT}|.*_test\.go|(.*_)?tests?\.rs"
    r"|(Test[A-Z].*|.*(Test|Tests|TestCase|[a-z]IT))\.(java|kt)"
)
TEST_FOLDERS = {"test", "tests", "__tests__", "__snapshots__", "__mocks__", "testdata"}
SUPPORT = {"fixtures", "helpers", "support", "utils", "common", "setup", "testdata", "__mocks__"}
NAMED_FOR_FOLDER = {"__init__", "index", "mod", "lib", "main"}
IMPORT = re.compile(r"^.{0,200}?\b(?:import|from|require|use)\b.*(?:\n[ \t]+\w+,$)*", re.MULTILINE)


def is_test_file(path: str) -> bool:
    """Whether a file belongs to the tests: a test itself, or a helper or data that tests use."""
    file = PurePosixPath(path)
    in_test_folder = bool(TEST_FOLDERS.intersection(file.parts[:-1]))
    return in_test_folder or file.name == "conftest.py" or bool(TEST_NAME.fullmatch(file.name))


def related_tests(root: Path, changed_paths: Iterable[str], limit: int = 30) -> list[str]:
    """Runnable test files, closest first: changed ones, those named after a changed file or in its Go
    or Rust package, those that import it, and those that import a file that does."""
    changed = {PurePosixPath(path) for path in changed_paths}
    languages = {_language(path) for path in changed} & {".py", ".js", ".go", ".rs", ".java"}
    files = [file for file in source_files(root) if _language(file) in languages]
    imports = {file: _imported_words(root / file) for file in files}
    modules = set(map(_module, changed))
    users = {_module(file) for file in files if imports[file] & modules and not is_test_file(str(file))}
    ranked = []
    for file in (file for file in files if _is_runnable(root, file)):
        signs = (
            file in changed,
            _subject(file) in modules or any(_same_package(file, other) for other in changed),
            bool(imports[file] & modules),
            _subject(file) in users or bool(imports[file] & users),
        )
        if any(signs):
            ranked.append((signs.index(True), str(file)))
    return [file for _, file in sorted(ranked)[:limit]]


def _is_runnable(root: Path, file: PurePosixPath) -> bool:
    if (root / file).is_symlink():
        return False
    if file.suffix == ".rs":
        return "test]" in read_text(root / file)
    if TEST_NAME.fullmatch(file.name):
        return True
    is_support = SUPPORT.intersection(file.with_suffix("").parts)
    return _language(file) == ".js" and is_test_file(str(file)) and not is_support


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


def _imported_words(file: Path) -> set[str]:
    return set(re.findall(r"[\w-]+", " ".join(IMPORT.findall(read_text(file))).lower()))
