"""How to install a Python project: what its tests need, and not the whole of its development set."""

import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from turnout.testbed.environment import LINTERS
from turnout.testbed.folder import Folder, table
from turnout.testbed.needs.requirements import Declared, Group, declared_in, name_of
from turnout.testbed.needs.services import services_in
from turnout.testbed.needs.setup import Setup, one_by_one, pinned_version, usable
from turnout.testbed.related import is_test_file

RUNTIME_GROUPS = ("", "base", "common", "main")
TEST_GROUP = re.compile(r"(unit-?)?test(s|ing)?")
DEVELOPMENT_GROUP = re.compile(r"dev(el|elop|elopment)?|local|ci|")
LINTER_NAMES = ("ruff", "black", "isort", "flake8", "yapf", "autopep8")
FEW_EXTRAS = 6
MAX_READ_FILES, MAX_READ_CHARS = 1000, 20_000  # enough to see what a project imports
NEEDS_PYTEST = re.compile(r"^(import pytest|from pytest|(async )?def test|class Test\w*:)", re.MULTILINE)
READS_ITS_METADATA = re.compile(r"importlib[._]metadata|from importlib import metadata|pkg_resources")
IMPORT = re.compile(r"""(?:^[ \t]*(?:import|from) +|importorskip\(["'])(\w+)""", re.MULTILINE)
# Signs that the tests or their settings use a plugin, which many projects declare only in their CI.
PLUGINS = {
    "pytest-cov": r"--cov\b",
    "pytest-xdist": r"addopts.*(-n ?(auto|\d)|--numprocesses|--dist)",
    "pytest-asyncio": r"asyncio_mode|mark\.asyncio|import pytest_asyncio",
    "pytest-mock": r"def test\w*\(.*\bmocker\b",
    "pytest-timeout": r"--timeout\b|mark\.timeout",
    "pytest-django": r"mark\.django_db|^DJANGO_SETTINGS_MODULE ?=",
}
# Modules whose names cannot be told from their distributions'.
MODULES = {"pil": "pillow", "bs4": "beautifulsoup4", "sklearn": "scikit", "attr": "attrs", "cv2": "opencv"}
COMPILED = ("*.c", "*.cc", "*.cpp", "*.h", "*.pyx", "*.pxd")


@dataclass(frozen=True)
class Needs:
    is_package: bool
    runtime_files: list[Group]  # an application's
    runtime: list[str]  # what no `pip install -e .` will bring
    for_tests: dict[str, list[Group]]

    @property
    def test_groups(self) -> list[Group]:
        return [group for groups in self.for_tests.values() for group in groups]


def python_setup(folder: Folder) -> Setup:
    pyproject, declared = folder.parse("pyproject.toml", tomllib.loads), declared_in(folder)
    needs = _needs(folder, pyproject, declared)
    files = sorted(file for file in folder.files if file.endswith(".py"))
    tests = _joined(folder, filter(_is_test_code, files))
    source = _joined(folder, (file for file in files if not (_is_test_code(file) or file.startswith("doc"))))
    certain = [*declared.runtime, *_requirements([*needs.runtime_files, *needs.test_groups])]
    likely = _likely(folder, declared, certain, tests, source)
    setup = Setup(python=_version(folder, pyproject), optional=_linters(folder, declared, certain))
    setup |= services_in(folder, {name for each in (*certain, *likely) if (name := name_of(each))})
    if re.search(r"\b(ext_modules|cythonize)\b", folder.text("setup.py")):
        likely += [
            "setuptools",
            *filter(name_of, map(str, table(pyproject, "build-system").get("requires", ()))),
        ]
        unchanged = f"git diff --quiet $BASE_COMMIT -- {shlex.join(COMPILED)}"
        setup["build"] = f"{unchanged} || python3 setup.py -q build_ext --inplace --force"
    locked = _locked(folder, pyproject, needs)
    needs_pytest = any(file.endswith("conftest.py") for file in files) or NEEDS_PYTEST.search(tests)
    if (
        locked
        or certain
        or likely
        or needs.test_groups
        or needs_pytest
        or _must_be_installed(folder, needs, source)
    ):
        install, *fallbacks = dict.fromkeys([*locked, *_with_pip(needs, declared, pyproject)])
        setup |= Setup(install=install, fallbacks=fallbacks)
    if likely:
        pip = "uv pip install" if "uv.lock" in folder.files else "pip install"
        setup["optional"].insert(0, f"{pip} {shlex.join(likely)} || {one_by_one(pip, likely)}")
    return setup


def _joined(folder: Folder, files: Iterable[str]) -> str:
    return "\n".join(folder.text(file)[:MAX_READ_CHARS] for file in islice(files, MAX_READ_FILES))


def _is_test_code(file: str) -> bool:
    return is_test_file(file) or bool(re.search(r"(^|/)(tests?/|testing/|conftest\.py)", file))


def _needs(folder: Folder, pyproject: dict[str, Any], declared: Declared) -> Needs:
    poetry = table(pyproject, "tool", "poetry")
    is_package = bool(
        "project" in pyproject
        or (poetry and poetry.get("package-mode", True))
        or table(pyproject, "tool", "flit")
        or "setup.py" in folder.files
        or "[metadata]" in folder.text("setup.cfg")
    )
    groups = dict(declared.groups)
    # A package has its own list, so its requirements.txt is for working on it.
    runtime = [] if is_package else [each for name in RUNTIME_GROUPS for each in groups.pop(name, [])]
    for_tests = {name: each for name, each in groups.items() if TEST_GROUP.fullmatch(name)}
    if not for_tests:
        for_tests = {name: each for name, each in groups.items() if DEVELOPMENT_GROUP.fullmatch(name)}
    elif not declared.runtime and "" in groups:
        for_tests[""] = groups[""]
    return Needs(is_package, runtime, [] if is_package else declared.runtime, for_tests)


def _must_be_installed(folder: Folder, needs: Needs, source: str) -> bool:
    """Its manifest may compute its dependencies, or write a file such as _version.py."""
    manifests = "".join(map(folder.text, ("pyproject.toml", "setup.py", "setup.cfg")))
    computes = r"_require|dynamic.*dependencies|requires ?= ?\[.*\n*\[tool\.flit|setuptools.scm|hatch-vcs"
    return needs.is_package and bool(re.search(computes, manifests) or READS_ITS_METADATA.search(source))


def _locked(folder: Folder, pyproject: dict[str, Any], needs: Needs) -> list[str]:
    extras = list(dict.fromkeys(shlex.quote(each.extra) for each in needs.test_groups if each.extra))
    is_narrow = any(map(TEST_GROUP.fullmatch, needs.for_tests))
    if "uv.lock" in folder.files:
        options = [f"--extra {name}" for name in extras]
        options += [
            f"--group {name}" for name in needs.for_tests if name in table(pyproject, "dependency-groups")
        ]
        if is_narrow and options:
            options.insert(0, "--no-default-groups")
        return [" ".join(["uv sync --frozen --all-packages", *options, "&& uv pip install pytest"])]
    if "poetry.lock" in folder.files or table(pyproject, "tool", "poetry"):
        options = [f"--extras {name}" for name in extras]
        if groups := [
            name for name in needs.for_tests if name in table(pyproject, "tool", "poetry", "group")
        ]:
            options.append(f"--only main,{','.join(groups)}" if is_narrow else f"--with {','.join(groups)}")
        return [" ".join(["poetry install", *options, "&& pip install pytest"])]
    return []


def _with_pip(needs: Needs, declared: Declared, pyproject: dict[str, Any]) -> Iterator[str]:
    """All at once, then with the tests' packages one by one, then without the project itself."""
    extras = ",".join(dict.fromkeys(each.extra for each in needs.test_groups if each.extra))
    runtime = [*_arguments(needs.runtime_files), *needs.runtime]
    itself = ["-e", f".[{extras}]" if extras else "."] if needs.is_package else []
    for_tests = _arguments(each for each in needs.test_groups if not (each.extra and needs.is_package))
    yield shlex.join(
        ["pip", "install", *runtime, *itself, *for_tests, *["pytest"] * ("pytest" not in for_tests)]
    )
    rest = list(dict.fromkeys(each for each in _requirements(needs.test_groups) if not each.startswith("-")))
    bases = [["-e", "."] if needs.is_package else runtime]
    project = table(pyproject, "project")
    if table(pyproject, "tool", "poetry") or (project and "dependencies" not in project.get("dynamic", ())):
        bases.append(declared.runtime)
    for base in bases:
        steps = [shlex.join(["pip", "install", *base])] * bool(base) + ["pip install pytest"]
        yield " && ".join(steps + [one_by_one("pip install", rest)] * bool(rest))


def _arguments(groups: Iterable[Group]) -> list[str]:
    parts = (
        part
        for each in groups
        for part in ([("-r", each.file)] if each.file else [(r,) for r in each.requirements])
    )
    return [word for part in dict.fromkeys(parts) for word in part]


def _requirements(groups: Iterable[Group]) -> list[str]:
    return [requirement for group in groups for requirement in group.requirements]


def _likely(folder: Folder, declared: Declared, certain: Sequence[str], tests: str, source: str) -> list[str]:
    """Packages of other groups that the tests seem to use. A name that nobody declared is never guessed."""
    groups = [each for groups in declared.groups.values() for each in groups]
    extras = _requirements(
        each for each in groups if each.extra and not DEVELOPMENT_GROUP.fullmatch(each.extra)
    )
    by_tests, by_source = (
        {MODULES.get(m, m) for m in IMPORT.findall(text.lower())} for text in (tests, source)
    )
    others = [*_requirements(groups), *_installed_by_scripts(folder)]
    found = [each for each in others if _module_names(each) & by_tests]
    if len(set(extras)) <= FEW_EXTRAS:
        found += [each for each in extras if _module_names(each) & by_source]
    settings = "\n".join(map(folder.text, ("pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini")))
    settings = "\n".join(re.findall(r"^\[(?:tool[.:])?pytest.*(?:\n(?!\[).*)*", settings, re.MULTILINE))
    for plugin, sign in PLUGINS.items():
        if re.search(sign, f"{settings}\n{tests}", re.MULTILINE):
            found += [*(each for each in others if name_of(each) == plugin), plugin]
    if not any(map(TEST_GROUP.fullmatch, declared.groups)):
        found += [each for each in others if (name_of(each) or "").startswith("pytest-")]
    own = table(folder.parse("pyproject.toml", tomllib.loads), "project").get("name")
    known = {None, "pytest", "pip", name_of(str(own)), *map(name_of, certain)}
    return list({name_of(each): each for each in reversed(found) if name_of(each) not in known}.values())[
        ::-1
    ]


def _module_names(requirement: str) -> set[str]:
    """What a distribution is commonly imported as."""
    name = name_of(requirement) or ""
    if re.match(r"types-|(sphinx|mkdocs|flake8|tox)", name):
        return set()
    bare = re.sub(r"^(python|django)-|^py|-(python|binary)$|-?py$", "", name)
    names = {each.replace("-", joint) for each in (name, bare, f"{name}s") for joint in ("_", "")}
    # Names such as azure-identity share a package. Plugins only share a prefix.
    return names if name.startswith(("pytest-", "django-")) else names | {re.split(r"-", name)[0]}


def _installed_by_scripts(folder: Folder) -> list[str]:
    """What CI and nox install by name."""
    lines = re.findall(r"pip3? install ([^\n&|;#]*)", "\n".join(folder.ci_files))
    lines += re.findall(r"\.install\(([^)]*)\)", folder.text("noxfile.py"))
    words = (word.strip("\"',") for line in lines for word in re.sub(r"-[rce]\W+\S+", "", f" {line}").split())
    return [word for word in words if name_of(word)]


def _linters(folder: Folder, declared: Declared, certain: Sequence[str]) -> list[str]:
    hooks = "\n".join(each.text(".pre-commit-config.yaml") for each in folder.and_above())
    settings = "".join(map(folder.text, ("pyproject.toml", "setup.cfg", "tox.ini")))
    wanted = []
    for name in (name for name in LINTER_NAMES if name not in map(name_of, certain)):
        found = [each for each in declared.everything if name_of(each) == name]
        revisions = re.findall(rf"/{name}[\w.-]*\s+rev: ['\"]?v?(\d+(?:\.\d+)+)", hooks)
        found += [f"{name}=={revision}" for revision in revisions]
        if (
            re.search(rf"^\[(tool[.:])?{name}\b", settings, re.MULTILINE)
            or {f"{name}.toml", f".{name}.toml", f".{name}"} & folder.names
        ):
            found.append(name)
        wanted += found[:1]
    return [f"python3 -m venv {LINTERS} && {LINTERS}/bin/pip install {shlex.join(wanted)}"] if wanted else []


def _version(folder: Folder, pyproject: dict[str, Any]) -> str | None:
    setup = re.findall(
        r"""python_requires\s*=\s*["']?([<>=~!][^"'\n]*)""",
        folder.text("setup.py") + folder.text("setup.cfg"),
    )
    return (
        pinned_version(folder, [".python-version", "runtime.txt"], "python")
        or usable(table(pyproject, "project").get("requires-python"))
        or usable(table(pyproject, "tool", "poetry", "dependencies").get("python"))
        or usable(next(iter(setup), None))
        or usable(table(folder.parse("Pipfile", tomllib.loads), "requires").get("python_version"))
    )
