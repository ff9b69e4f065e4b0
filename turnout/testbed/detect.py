"""Works out install and test commands from a repository's manifests, without running anything."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from turnout.testbed.commands import javascript_tests, python_tests
from turnout.testbed.files import source_files
from turnout.testbed.folder import Folder
from turnout.testbed.needs.node import is_node_workspace, member_setup, node_setup
from turnout.testbed.needs.python import python_setup
from turnout.testbed.project import Project
from turnout.testbed.related import is_test_file
from turnout.testbed.runners import runner_of
from turnout.testbed.scripts import TestCommand, fans_out, runner_behind

MAX_DEPTH = 3
SAMPLES = {"example", "examples", "samples", "docs", "fixtures", "testdata", "test", "tests", "third_party"}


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
    found = [_python_project(root)] if ".py" in suffixes else []
    if suffixes & {".js", ".mjs", ".cjs"}:
        found.append(Project(test="node --test", **node_setup(root)))
    if not (found or projects) and re.search(r"^test *:", root.text("Makefile"), re.MULTILINE):
        found.append(Project(test="make test"))
    return found


def _python(folder: Folder) -> Project | None:
    manifests = {"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "manage.py"}
    if not manifests & folder.files or not any(file.endswith(".py") for file in folder.files):
        return None
    return _python_project(folder)


def _python_project(folder: Folder) -> Project:
    setup = python_setup(folder)
    return Project(path=folder.path, test=python_tests(folder, has_pytest="install" in setup), **setup)


def _javascript(folder: Folder) -> Project | None:
    if "package.json" not in folder.files:
        return None
    # A workspace's root installs for its members, even if it has no tests.
    tests = javascript_tests(folder) or (TestCommand("node --test") if is_node_workspace(folder) else None)
    return Project(path=folder.path, **tests._asdict(), **node_setup(folder)) if tests else None


def _members(workspace: Folder, folders: list[Folder]) -> list[Project]:
    """Those with tests of their own, unless the root's script runs them all in one runner."""
    package = workspace.parse("package.json", json.loads)
    if runner_behind(package, workspace.files) and not fans_out(package):
        return []
    inside = (each for each in folders if PurePosixPath(workspace.path) in PurePosixPath(each.path).parents)
    commands = ((each, runner_behind(each.parse("package.json", json.loads), each.files)) for each in inside)
    return [
        Project(path=each.path, **tests._asdict(), **member_setup(each)) for each, tests in commands if tests
    ]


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


# For each language: its project in a folder, and whether that project covers the ones below it.
ECOSYSTEMS: tuple[tuple[Callable[[Folder], Project | None], Callable[[Folder], bool]], ...] = (
    (_python, lambda folder: "[tool.uv.workspace]" in folder.text("pyproject.toml")),
    (_javascript, is_node_workspace),
    (_go, lambda folder: False),
    (_cargo, lambda folder: "[workspace" in folder.text("Cargo.toml")),
    (_maven, lambda folder: "<modules>" in folder.text("pom.xml")),
)
