"""Works out install and test commands from a repository's manifests, without running anything."""

import json
import re
import shlex
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from turnout.testbed.commands import javascript_tests, python_tests
from turnout.testbed.files import source_files
from turnout.testbed.folder import Folder
from turnout.testbed.project import Project
from turnout.testbed.related import is_test_file
from turnout.testbed.runners import runner_of
from turnout.testbed.scripts import TestCommand, fans_out, runner_behind

MAX_DEPTH = 3
SAMPLES = {"example", "examples", "samples", "docs", "fixtures", "testdata", "test", "tests", "third_party"}
TEST_GROUPS = ("test", "tests", "testing", "dev")
REQUIREMENTS = re.compile(r"((dev|tests?)[-_])?requirements([-_/](base|dev|tests?|testing))?\.txt")
NEEDS_PYTEST = re.compile(r"^(import pytest|from pytest|(async )?def test|class Test\w*:)", re.MULTILINE)


def detect_projects(root: Path, overrides: Iterable[Project] = ()) -> list[Project]:
    """A project for each folder and language. An override replaces all that is detected at its path."""
    projects = list(overrides)
    overridden = {project.path for project in projects}
    folders = _folders(root)
    for detect, is_workspace in ECOSYSTEMS:
        workspaces: list[str] = []
        for folder in folders:
            if any(map(PurePosixPath(folder.path).is_relative_to, workspaces)):
                continue
            project = None if folder.path in overridden else detect(folder)
            if project:
                projects.append(project)
            if (project or folder.path in overridden) and is_workspace(folder):
                workspaces.append(folder.path)
                if project and detect is _javascript:
                    projects += [each for each in _members(folder, folders) if each.path not in overridden]
    if folders and "." not in overridden:
        projects += _without_manifest(folders[0], projects)
    return sorted(projects, key=lambda project: project.path)


def _folders(root: Path) -> list[Folder]:
    files = defaultdict(set)
    for file in source_files(root):
        for depth in range(min(len(file.parts), MAX_DEPTH + 1)):
            files[file.parts[:depth]].add("/".join(file.parts[depth:]))
    return [
        Folder(root, "/".join(parts) or ".", frozenset(files[parts]))
        for parts in sorted(files)
        if not SAMPLES.intersection(parts)
    ]


def _without_manifest(root: Folder, projects: list[Project]) -> list[Project]:
    """Projects for tests that none covers yet or, in a repository with no tests, for its code."""
    covered = [(project.path, runner_of(project)) for project in projects]
    files = [
        file
        for file in map(PurePosixPath, root.files)
        if not any(
            file.is_relative_to(path) and (not runner or file.suffix in runner.suffixes)
            for path, runner in covered
        )
    ]
    tests = [file for file in files if is_test_file(file.name)]
    suffixes = {file.suffix for file in (tests if tests or projects else files)}
    found = [_pip(root, {})] if ".py" in suffixes else []
    if suffixes & {".js", ".mjs", ".cjs"}:
        install = _node_install(root, root.parse("package.json", json.loads))
        found.append(Project(install=install, test="node --test"))
    return found


def _python(folder: Folder) -> Project | None:
    manifests = {"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"}
    if not manifests & folder.files or not any(file.endswith(".py") for file in folder.files):
        return None
    pyproject = folder.parse("pyproject.toml", tomllib.loads)
    extras = [name for name in TEST_GROUPS if name in _table(pyproject, "project", "optional-dependencies")]
    groups = [name for name in TEST_GROUPS if name in _table(pyproject, "dependency-groups")]
    if "uv.lock" in folder.files:
        options = "".join([*(f" --extra {name}" for name in extras), *(f" --group {g}" for g in groups)])
        install = f"uv sync --frozen --all-packages{options} && uv pip install pytest"
    elif "poetry.lock" in folder.files or _table(pyproject, "tool", "poetry"):
        install = f"poetry install{''.join(f' --extras {name}' for name in extras)} && pip install pytest"
    else:
        return _pip(folder, pyproject)
    return Project(path=folder.path, install=install, test=python_tests(folder, has_pytest=True))


def _pip(folder: Folder, pyproject: dict[str, Any]) -> Project:
    wanted = [f"-r {f}" for f in sorted(folder.files) if REQUIREMENTS.fullmatch(f) and folder.text(f).strip()]
    project = _table(pyproject, "project")
    setup = folder.text("setup.py") + folder.text("setup.cfg")
    extras = [
        name
        for name in TEST_GROUPS
        if name in _table(project, "optional-dependencies")
        or re.search(rf"""['"]{name}['"] ?:|^{name} ?=""", setup.partition("extras_require")[2], re.MULTILINE)
    ]
    groups = [f"--group {name}" for name in TEST_GROUPS if name in _table(pyproject, "dependency-groups")]
    has_dependencies = project.get("dependencies") or "dependencies" in project.get("dynamic", ())
    if not (wanted or extras or groups or has_dependencies or "_require" in setup or _needs_pytest(folder)):
        return Project(path=folder.path, test=python_tests(folder, has_pytest=False))
    if project or "setup.py" in folder.files or "[metadata]" in setup:
        wanted.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    upgrade = "pip install 'pip>=25.1' && " if groups else ""  # the first pip with --group
    install = upgrade + " ".join(["pip install", *wanted, *groups, "pytest"])
    return Project(path=folder.path, install=install, test=python_tests(folder, has_pytest=True))


def _needs_pytest(folder: Folder) -> bool:
    tests = (file for file in folder.files if file.endswith(".py") and is_test_file(file))
    return any(file.endswith("conftest.py") or NEEDS_PYTEST.search(folder.text(file)) for file in tests)


def _javascript(folder: Folder) -> Project | None:
    if "package.json" not in folder.files:
        return None
    install = _node_install(folder, folder.parse("package.json", json.loads))
    # A workspace's root installs for its members, even if it has no tests.
    tests = javascript_tests(folder) or (TestCommand("node --test") if _is_node_workspace(folder) else None)
    return Project(path=folder.path, install=install, **tests._asdict()) if tests else None


def _members(workspace: Folder, folders: list[Folder]) -> list[Project]:
    """Those with tests of their own, unless the root's script runs them all in one runner."""
    package = workspace.parse("package.json", json.loads)
    if runner_behind(package, workspace.files) and not fans_out(package):
        return []
    inside = (each for each in folders if PurePosixPath(workspace.path) in PurePosixPath(each.path).parents)
    commands = (
        (each.path, runner_behind(each.parse("package.json", json.loads), each.files)) for each in inside
    )
    return [Project(path=path, **tests._asdict()) for path, tests in commands if tests]


def _node_install(folder: Folder, package: dict[str, Any]) -> str | None:
    if not (package.get("dependencies") or package.get("devDependencies") or _is_node_workspace(folder)):
        return None
    manager, _, version = str(package.get("packageManager", "")).partition("+")[0].partition("@")
    if {"pnpm-lock.yaml", "pnpm-workspace.yaml"} & folder.files or manager == "pnpm":
        lock = re.match(r"lockfileVersion: '?(\d+)", folder.text("pnpm-lock.yaml"))
        version = version or {"5": "7", "6": "8"}.get(lock[1] if lock else "", "10")
        return f"npm install --global {shlex.quote(f'pnpm@{version}')} && pnpm install"
    if "yarn.lock" in folder.files or manager == "yarn":
        version = version or ("4" if "\n__metadata:" in folder.text("yarn.lock") else "1")
        yarn = "yarn" if version.split(".")[0] == "1" else "@yarnpkg/cli-dist"
        return f"npm install --global {shlex.quote(f'{yarn}@{version}')} && yarn install"
    return "npm ci" if {"package-lock.json", "npm-shrinkwrap.json"} & folder.files else "npm install"


def _is_node_workspace(folder: Folder) -> bool:
    return "pnpm-workspace.yaml" in folder.files or '"workspaces"' in folder.text("package.json")


def _go(folder: Folder) -> Project | None:
    if "go.mod" not in folder.files:
        return None
    vendored = (folder.root / folder.path / "vendor").is_dir()
    install = "go mod download" if "require" in folder.text("go.mod") and not vendored else None
    return Project(path=folder.path, install=install, test="go test", all_tests="./...")


def _cargo(folder: Folder) -> Project | None:
    if "Cargo.toml" not in folder.files:
        return None
    manifest = folder.parse("Cargo.toml", tomllib.loads)
    sources = ("dependencies", "dev-dependencies", "build-dependencies", "target", "workspace")
    install = "cargo fetch" if any(map(manifest.get, sources)) else None
    return Project(path=folder.path, install=install, test="cargo test --workspace")


def _maven(folder: Folder) -> Project | None:
    if "pom.xml" not in folder.files:
        return None
    # Surefire fetches its JUnit provider only when tests run, which dependency:go-offline misses.
    install = "mvn --batch-mode test -Dmaven.test.failure.ignore=true"
    return Project(path=folder.path, install=install, test="mvn --batch-mode --offline test")


def _table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        value = document.get(key)
        document = value if isinstance(value, dict) else {}
    return document


# For each language: its project in a folder, and whether that project covers the ones below it.
ECOSYSTEMS: tuple[tuple[Callable[[Folder], Project | None], Callable[[Folder], bool]], ...] = (
    (_python, lambda folder: "[tool.uv.workspace]" in folder.text("pyproject.toml")),
    (_javascript, _is_node_workspace),
    (_go, lambda folder: False),
    (_cargo, lambda folder: "[workspace" in folder.text("Cargo.toml")),
    (_maven, lambda folder: "<modules>" in folder.text("pom.xml")),
)
