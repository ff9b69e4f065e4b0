"""The programs that a project needs beside the sandbox's own: another Python or Node, and its services."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from turnout.core.errors import NotConfigured
from turnout.core.scratch import scratch_folder
from turnout.sandbox import Limits, Mount, Sandbox
from turnout.sandbox.programs import mount_package
from turnout.testbed.cache import Cache
from turnout.testbed.files import read_text
from turnout.testbed.project import Project
from turnout.testbed.services import SERVICES
from turnout.testbed.versions import allows, is_range

# Debian leaves ensurepip out of its python3, which can then make no virtual environment.
PROBE = """
python3 -c 'import platform; print("python", platform.python_version())
import ensurepip; print("venv", platform.python_version())'
echo nodejs $(node --version)
"""


@dataclass(frozen=True)
class Runtime:
    package: str  # on conda-forge
    title: str
    used_by: str  # the commands that need it
    usual: str  # where the sandbox has none
    lines: tuple[str, ...]  # oldest first

    def line_of(self, version: str) -> str:
        return ".".join(version.split(".")[: self.usual.count(".") + 1])

    def choose(self, ranges: Sequence[str], own: str | None) -> str | None:
        """The nearest release line that all ranges allow, a newer one first. None if there is none."""
        start = Version(self.line_of(own or self.usual))
        newer = [line for line in self.lines if Version(line) >= start]
        older = [line for line in reversed(self.lines) if line not in newer]
        named = [self.line_of(version) for each in ranges for version in re.findall(r"\d[\d.]*\d|\d", each)]
        for line in (*newer, *older, *named):
            # The newest release of a line is what gets installed, even for a range that pins another.
            releases = [
                f"{line}.999",
                *(v for each in ranges for v in re.findall(rf"\b{line}\.[\d.]*\d", each)),
            ]
            if all(any(allows(each, release) for release in releases) for each in ranges):
                return line
        return None


PYTHON = Runtime(
    "python", "Python", r"\b(pip3?|poetry|uv)\b", "3.12", tuple(f"3.{minor}" for minor in range(7, 16))
)
NODE = Runtime("nodejs", "Node", r"\b(p?npm|yarn)\b", "22", tuple(map(str, range(12, 28, 2))))


@dataclass(frozen=True)
class Programs:
    packages: dict[str, str | None] = field(default_factory=dict)  # on conda-forge, with their versions
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Runtimes:
    sandbox: Sandbox
    cache: Cache
    folder: Path
    network: bool

    async def mounts(self, packages: Mapping[str, str | None]) -> list[Mount]:
        return [
            await mount_package(*each, cache=self.folder, download=self.network) for each in packages.items()
        ]

    async def for_project(self, project: Project) -> Programs:
        """A version that cannot be installed is only noted, since the sandbox's own often works."""
        packages: dict[str, str | None] = {SERVICES[name].package: None for name in project.services}
        await self.mounts(packages)
        notes = []
        for runtime, wanted in ((PYTHON, project.python), (NODE, project.node)):
            installs = re.search(runtime.used_by, project.install or "")
            if not (wanted or installs):
                continue
            versions = await self._own_versions()
            own = versions.get("venv" if installs and runtime is PYTHON else runtime.package)
            if own and allows(wanted or "*", own):
                continue
            try:
                if not (line := runtime.choose([wanted or "*"], versions.get(runtime.package))):
                    raise NotConfigured("No such version is known.")
                await self.mounts({runtime.package: line})
                packages[runtime.package] = line
            except NotConfigured as error:
                needed = f"{runtime.title} {wanted or 'with its installer'} is needed"
                notes.append(f"{needed}, but the sandbox's own was used. {error}")
        return Programs(packages, tuple(notes))

    async def for_dependencies(self, project: Project, programs: Programs, tree: Path) -> Programs | None:
        """With another Node, if the packages installed in `tree` need one that the project allows too."""
        if not (ranges := list(_engines(tree, project))):
            return None
        line = programs.packages.get(NODE.package)
        current = f"{line}.999" if line else (await self._own_versions()).get(NODE.package)
        if not current or all(allows(each, current) for each in ranges):
            return None
        if (better := NODE.choose([*ranges, project.node or "*"], current)) and int(better) >= Version(
            current
        ).major:
            with suppress(NotConfigured):
                await self.mounts({NODE.package: better})
                return Programs(programs.packages | {NODE.package: better}, programs.notes)
        return None

    async def _own_versions(self) -> dict[str, str]:
        async def probe(entry: Path) -> None:
            async with scratch_folder() as folder:
                result = await self.sandbox.run(PROBE, checkout=folder, limits=Limits(seconds=120))
            (entry / "versions").write_text(result.output)

        key = hashlib.sha256(f"{PROBE}{self.sandbox.fingerprint}".encode()).hexdigest()[:32]
        async with self.cache.use(key, probe) as entry:
            return dict(
                re.findall(r"^(\w+) v?(\d+\.\d+\.\d+)", (entry / "versions").read_text(), re.MULTILINE)
            )


def _engines(tree: Path, project: Project) -> Iterator[str]:
    """The versions of Node that each of the project's own dependencies runs on."""

    def field_of(folder: Path, name: str) -> dict[str, object]:
        with suppress(ValueError, TypeError, LookupError, RecursionError, OSError, RuntimeError):
            if folder.resolve().is_relative_to(tree):
                return dict(json.loads(read_text(folder / "package.json"))[name])
        return {}

    folder = tree / project.path
    for name in field_of(folder, "dependencies") | field_of(folder, "devDependencies"):
        if is_range(versions := str(field_of(folder / "node_modules" / name, "engines").get("node"))):
            yield versions
