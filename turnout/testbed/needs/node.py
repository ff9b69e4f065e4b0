"""How to install a JavaScript project, and whether its tests need a build."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from turnout.core.errors import Malformed
from turnout.testbed.folder import Folder, table
from turnout.testbed.needs.services import services_in
from turnout.testbed.needs.setup import Setup, one_by_one, pinned_version, usable
from turnout.testbed.related import is_test_file

LENIENT = "npm install --force --legacy-peer-deps --ignore-scripts"
# The scripts that were skipped, each package on its own: native modules need theirs.
REBUILD = (
    "npm rebuild || for each in $(npm query ':attr(scripts, [install]), :attr(scripts, [postinstall])'"
    """ | sed -n 's/^    "name": "\\(.*\\)",$/\\1/p'); do npm rebuild "$each" || true; done"""
)
BUILD_SCRIPT = re.compile(
    r"(build|compile|bundle|transpile|generate)([:_-](?!.*(doc|watch|site|example)).*)?"
)
COMPILER = re.compile(
    r"(npx )?(tsc|tshy|babel|rollup|tsup|tsdown|swc|esbuild|unbuild|coffee)\b(?!.*--noEmit)"
)
IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']""")
SUFFIXES = ("", ".js", ".ts", ".tsx", ".jsx", ".cjs", ".mjs", ".json")


def node_setup(folder: Folder) -> Setup:
    package = folder.parse("package.json", json.loads)
    dependencies = {*table(package, "dependencies"), *table(package, "devDependencies")}
    setup = Setup(node=_version(folder, package), build=_build(folder, package))
    if dependencies or is_node_workspace(folder):
        install, *fallbacks = _installs(folder, package)
        setup |= Setup(install=install, fallbacks=fallbacks)
    return setup | services_in(folder, dependencies)


def member_setup(folder: Folder) -> Setup:
    """The workspace's root installs for it."""
    setup = node_setup(folder)
    return Setup(build=setup["build"], services=setup["services"], env=setup["env"])


def is_node_workspace(folder: Folder) -> bool:
    return "pnpm-workspace.yaml" in folder.files or '"workspaces"' in folder.text("package.json")


def _manager(folder: Folder, package: dict[str, Any]) -> tuple[str, str]:
    manager, _, version = str(package.get("packageManager", "")).partition("+")[0].partition("@")
    if {"pnpm-lock.yaml", "pnpm-workspace.yaml"} & folder.files or manager == "pnpm":
        lock = re.match(r"lockfileVersion: '?(\d+)", folder.text("pnpm-lock.yaml"))
        return "pnpm", version * (manager == "pnpm") or {"5": "7", "6": "8"}.get(
            lock[1] if lock else "", "10"
        )
    if "yarn.lock" in folder.files or manager == "yarn":
        return "yarn", version * (manager == "yarn") or (
            "4" if "\n__metadata:" in folder.text("yarn.lock") else "1"
        )
    return "npm", version


def _installs(folder: Folder, package: dict[str, Any]) -> Iterator[str]:
    """From the project's own way to the most forgiving one."""
    manager, version = _manager(folder, package)
    if manager == "npm":
        yield "npm ci" if {"package-lock.json", "npm-shrinkwrap.json"} & folder.files else "npm install"
        yield "npm install --force --legacy-peer-deps"
    else:
        is_berry = manager == "yarn" and version.split(".")[0] != "1"
        program = "@yarnpkg/cli-dist" if is_berry else manager
        own = f"npm install --global {shlex.quote(f'{program}@{version}')} && {manager} install"
        yield own
        if manager == "pnpm":
            lenient = "--no-strict-peer-dependencies --config.engine-strict=false"
            yield f"{own} --no-frozen-lockfile --ignore-scripts {lenient}"
        else:
            yield (
                f"{own} --no-immutable --mode=skip-build"
                if is_berry
                else f"{own} --ignore-engines --ignore-scripts"
            )
    if manager != "npm" and is_node_workspace(folder):
        return  # npm would not link its members
    yield f"{LENIENT} && {{ {REBUILD}; }}"
    if tools := [f"{name}@{versions}" for name, versions in table(package, "devDependencies").items()]:
        rest = one_by_one(f"{LENIENT} --save-dev", tools)
        yield f"npm pkg delete devDependencies && {LENIENT} && {rest} && {{ {REBUILD}; }}"


def _version(folder: Folder, package: dict[str, Any]) -> str | None:
    return (
        pinned_version(folder, [".nvmrc", ".node-version"], "node|nodejs")
        or usable(table(package, "volta").get("node"))
        or usable(table(package, "devEngines", "runtime").get("version"))
        or usable(table(package, "engines").get("node"))
    )


def _build(folder: Folder, package: dict[str, Any]) -> str | None:
    scripts = {name: str(script) for name, script in table(package, "scripts").items()}
    steps = list(_steps(scripts, "test", set()))
    if builds := [step for step in steps if BUILD_SCRIPT.fullmatch(step) and step in scripts]:
        return " && ".join(f"npm run {shlex.quote(name)}" for name in builds)
    if is_node_workspace(folder) and (members := _members_to_build(folder, package)):
        return members
    if not _tests_use_output(folder, package, steps):
        return None
    if compilers := [step for step in steps if COMPILER.match(step)]:
        return " && ".join(compilers)
    return next(
        (f"npm run {name}" for name in ("build", "compile", "prepare", "prepublish") if name in scripts), None
    )


def _steps(scripts: dict[str, str], name: str, seen: set[str]) -> Iterator[str]:
    """The commands that a script runs, with a build script given by its name."""
    for each in (f"pre{name}", name):
        if each in scripts and each not in seen:
            seen.add(each)
            for step in map(str.strip, re.split(r"&&|;", scripts[each])):
                is_call = re.match(r"(npm|yarn|pnpm|run-[sp]|npm-run-all|node --run)\b", step)
                called = [word for word in step.split() if word in scripts] if is_call else []
                for other in called:
                    yield from [other] if BUILD_SCRIPT.fullmatch(other) else _steps(scripts, other, seen)
                if not called:
                    yield step


def _tests_use_output(folder: Folder, package: dict[str, Any], steps: list[str]) -> bool:
    """Whether they, or the command that runs them, name a folder that is not in the repository."""
    paths = [path for step in steps for path in re.findall(r"\b(?:dist|build|lib|out)[\w-]*(?=/|\s|$)", step)]
    for file in filter(is_test_file, folder.files):
        for name in IMPORT.findall(folder.text(file)):
            path = (
                posixpath.normpath(posixpath.join(posixpath.dirname(file), name)) if name[0] == "." else None
            )
            if path == "." or name == package.get("name"):
                paths += _entry_points(package)
            elif path and path[0] != ".":
                paths.append(path)
    return any(_is_missing(folder, path) for path in set(paths))


def _members_to_build(folder: Folder, package: dict[str, Any]) -> str | None:
    """A member that another imports is read through its entry point, which may have to be built."""
    manifests = []
    for file in sorted(file for file in folder.files if file.endswith("/package.json")):
        member = folder.child(posixpath.dirname(file))
        with suppress(Malformed):  # a template, or a test's fixture
            manifests.append((member, member.parse("package.json", json.loads)))
    used = {
        name
        for _, each in manifests
        for key in ("dependencies", "devDependencies")
        for name in table(each, key)
    }
    names = [
        shlex.quote(each["name"])
        for member, each in manifests
        if str(each.get("name")) in used
        and "build" in table(each, "scripts")
        and any(_is_missing(member, path) for path in _entry_points(each))
    ]
    if not names:
        return None
    if _manager(folder, package)[0] == "pnpm":
        return f"pnpm {' '.join(f'--filter {name}' for name in names)} run build"
    if "build" in table(package, "scripts"):  # it knows the order
        return "npm run build"
    return f"npm run build {' '.join(f'--workspace {name}' for name in names)}"


def _entry_points(package: dict[str, Any]) -> list[str]:
    return re.findall(
        r'"(?:\./)?([^"]+\.[cm]?js|[^"]+/[^".]+)"', json.dumps([package.get("main"), package.get("exports")])
    )


def _is_missing(folder: Folder, path: str) -> bool:
    top = re.sub(r"\.[cm]?js$", "", path.split("/")[0])
    return not any(top + suffix in folder.names for suffix in (*SUFFIXES, ".mts", ".cts"))
