"""Installs a project's dependencies at the base commit."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

from turnout.core.errors import Invalid, NotConfigured, OverBudget, Refused, TurnoutError, Unavailable
from turnout.core.scratch import remove_tree, scratch_folder
from turnout.sandbox import Limits, Mount, Result, Sandbox
from turnout.sandbox.process import shorten
from turnout.testbed.base import Base
from turnout.testbed.cache import Cache, mark_provisional
from turnout.testbed.environment import DEPS, DOWNLOADS, FETCHING, LOCATIONS, OFFLINE, search_path
from turnout.testbed.installed import Installed, keep_additions
from turnout.testbed.project import Project
from turnout.testbed.registries import RegistryToken, refuse_saved_token, registry_access
from turnout.testbed.runtimes import Programs, Runtimes
from turnout.testbed.services import SERVICES

FORMAT = 3  # of a cache entry
OPTIONAL_SECONDS = 300
UV = f"command -v uv >/dev/null || {{ python3 -m venv {DEPS}/uv && {DEPS}/uv/bin/pip install -q uv; }}"
# What is set up first when a command has one of these words.
PREPARATIONS = {
    "uv|poetry": UV,
    "poetry": f"UV_TOOL_DIR={DEPS}/poetry UV_TOOL_BIN_DIR={DEPS}/tools/bin uv tool install -q poetry",
    r"(?<!uv )pip3?|poetry": f"[ -d {DEPS}/venv ] || python3 -m venv {DEPS}/venv",
    "uv": f'[ -d {DEPS}/venv ] || uv venv -q --python "$(command -v python3)" {DEPS}/venv\n'
    f"export UV_PYTHON={DEPS}/venv/bin/python",
    # Native modules would download Node's headers, which lie beside it.
    "npm|yarn|pnpm": "node=$(node -p \"path.resolve(process.execPath, '../..')\")\n"
    'if [ -d "$node/include/node" ]; then export npm_config_nodedir="$node"; fi',
}
MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|.*(requirements|constraints).*\.(txt|in)|.*\.lock|\.python-version"
    r"|package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|\.npmrc|\.yarnrc.*|.*\.patch"
    r"|go\.(mod|sum|work)|Cargo\.toml|pom\.xml"
    r"|.*\.(c|cc|cpp|h|pyx|pxd|prisma)"  # what an install compiles
)
CONNECTION_LOST = re.compile(
    r"ECONNRESET|ETIMEDOUT|EAI_AGAIN|Read timed out|Temporary failure in name resolution|\b50[234] [BSG]"
)
# The line that says most about a failure, the best kind first.
CAUSES = (
    r"No matching distribution found.*|No matching version found.*|404 +(Not Found|'|The requested).*"
    r"|ERR_PNPM_\w+.*",
    r"Cannot install .*|Failed (building wheel|to build) .*|ERESOLVE \w.*|\S+: (command )?not found",
    r"(?i)^\W*(npm )?(error|err!)\W+(?!code |A complete log|subprocess-exited)\w.*",
    r"\S.*(?=\s*\Z)",
)


@dataclass(frozen=True)
class Site:
    """The folders of one install."""

    project: Project
    entry: Path
    programs: Programs
    downloads: Path

    @property
    def tree(self) -> Path:
        return self.entry / "tree"


@dataclass(frozen=True)
class Installer:
    sandbox: Sandbox
    base: Base
    cache: Cache
    runtimes: Runtimes
    network: bool
    token: RegistryToken | None
    limits: Limits
    _refusals: dict[str, Invalid] = field(default_factory=dict)

    @asynccontextmanager
    async def installed(self, project: Project) -> AsyncIterator[Installed | None]:
        """None if the project needs nothing that the sandbox lacks."""
        programs = await self.runtimes.for_project(project)
        if not (
            project.install or programs.packages or programs.notes or (project.optional and self.network)
        ):
            yield None
            return
        key = self._key(project, programs)
        async with self.cache.use(key, partial(self._install, project, programs)) as entry:
            yield await self._read(entry)

    @asynccontextmanager
    async def extended(
        self, project: Project, below: Installed | None, command: str
    ) -> AsyncIterator[Installed]:
        """A copy of an install, in which one more command has run. It sees only the base commit."""
        programs = Programs(below.record.programs) if below else Programs()
        key = _hash([below.entry.name if below else self._key(project, programs), command])
        if key in self._refusals:
            raise self._refusals[key]

        async def build(entry: Path) -> None:
            async with scratch_folder() as downloads:
                site = Site(project, entry, programs, downloads)
                await self._clear(site)
                if below:
                    await asyncio.to_thread(
                        shutil.copytree, below.deps, entry / "deps", True, dirs_exist_ok=True
                    )
                    await asyncio.to_thread(below.copy_into, site.tree, below.paths)
                if _failed(result := await self._run(site, command)):
                    self._refusals[key] = Invalid(str(self._error("Installing the new dependencies", result)))
                    raise self._refusals[key]
                await self._keep(site, below.record.notes if below else [])

        async with self.cache.use(key, build) as entry:
            yield await self._read(entry)

    def _key(self, project: Project, programs: Programs) -> str:
        """Changes with the commands, the toolchains and every manifest or script that it may read."""
        commands = [*project.installs, *project.optional, *_service_set_up(project)]
        named = {str(PurePosixPath(project.path, word)) for each in commands for word in each.split()}
        files = [
            (name, blob)
            for name, blob in self.base.files.items()
            if name in named or (_is_manifest(name) and _is_near(PurePosixPath(name), project))
        ]
        return _hash([FORMAT, self.sandbox.fingerprint, programs, project.path, commands, files])

    async def _read(self, entry: Path) -> Installed:
        installed = Installed.read(entry)
        return replace(installed, programs=await self.runtimes.mounts(installed.record.programs))

    async def _install(self, project: Project, programs: Programs, entry: Path) -> None:
        async with scratch_folder() as downloads:
            site = Site(project, entry, programs, downloads)
            notes = await self._first_that_works(site)
            if newer := await self.runtimes.for_dependencies(project, programs, site.tree):
                site = replace(site, programs=newer)
                notes = await self._first_that_works(site)
            for command in _service_set_up(project):
                if _failed(result := await self._run(site, command)):
                    raise self._error("Setting up the test services", result)
            limits = replace(self.limits, seconds=min(self.limits.seconds, OPTIONAL_SECONDS))
            for command in project.optional if self.network else ():
                if _failed(result := await self._run(site, command, limits)):
                    notes.append(f"{_headline(_named(command, project), result)} The tests run without it.")
                    _doubt(site, result)
            await self._keep(site, [*site.programs.notes, *notes])

    async def _first_that_works(self, site: Site) -> list[str]:
        """Gives a note if that was not the first command."""
        project, first_failure = site.project, None
        commands = project.installs if self.network else project.installs[:1]
        for command in commands or ["true"]:
            await self._clear(site)
            result = await self._run(site, command)
            if not _failed(result):
                left_out = re.findall(r"^Left out: (.*)", result.output, re.MULTILINE)
                how = f"without {', '.join(left_out)}" if left_out else f"by {_named(command, project)}"
                return [f"{first_failure} It was installed {how}."] if first_failure else []
            if result.ended_by:
                break
            first_failure = first_failure or _headline(_named(command, project), result)
            _doubt(site, result)
        raise self._error(_named(commands[0], project), result)

    async def _clear(self, site: Site) -> None:
        for folder in (site.tree, site.entry / "deps"):
            if folder.exists():
                await asyncio.to_thread(remove_tree, folder)
            folder.mkdir()
        await self.base.export(site.tree)

    async def _run(self, site: Site, command: str, limits: Limits | None = None) -> Result:
        steps = [
            step
            for words, step in PREPARATIONS.items()
            if re.search(rf"(?<![/\w])({words})\s", f"{command} ")
        ]
        async with scratch_folder() as private:
            access = registry_access(private, self.token if self.network else None)
            result = await self.sandbox.run(
                # The shell remembers the python3 that made the virtual environment, unless it is told.
                "\n".join(["set -e", search_path([site.project]), *steps, "hash -r", command]),
                checkout=site.tree,
                cwd=site.project.path,
                mounts=[
                    Mount(site.entry / "deps", DEPS, writable=True),
                    Mount(site.downloads, DOWNLOADS, writable=True),
                    *await self.runtimes.mounts(site.programs.packages),
                    *await self.base.throwaway_git(private / "git"),
                    *access.mounts,
                ],
                env=LOCATIONS | FETCHING | (access.env if self.network else OFFLINE),
                network=self.network,
                limits=limits or self.limits,
            )
        return (
            replace(result, output=result.output.replace(self.token.token, "[token]"))
            if self.token
            else result
        )

    async def _keep(self, site: Site, notes: Sequence[str]) -> None:
        record = await asyncio.to_thread(keep_additions, site.tree, self.base.files, site.entry)
        record.programs, record.notes = site.programs.packages, list(notes)
        record.save(site.entry)
        await asyncio.to_thread(remove_tree, site.tree)
        if self.token:
            await asyncio.to_thread(refuse_saved_token, site.entry, self.token)

    def _error(self, what: str, result: Result) -> TurnoutError:
        details = shorten(result.output.strip(), 3000)
        if result.ended_by:
            return OverBudget(f"{_headline(what, result)}\n{details}")
        if not self.network:
            return NotConfigured(
                f"{what} failed with the network off. The operator can allow the network for"
                f" installing dependencies.\n{details}"
            )
        error = Unavailable if CONNECTION_LOST.search(details) else Refused
        return error(f"{_headline(what, result)}\n{details}")


def _failed(result: Result) -> bool:
    return bool(result.exit_code or result.ended_by)


def _named(command: str, project: Project) -> str:
    short = command if len(command) <= 120 else f"{command[:120]}…"
    return f"`{short}`" if project.path == "." else f"`{short}` in {project.path}"


def _headline(what: str, result: Result) -> str:
    if result.ended_by:
        return f"{what} reached the cap on {result.ended_by}."
    lines = "\n".join(line[:300] for line in result.output.splitlines())
    found = next(filter(None, (re.search(cause, lines, re.MULTILINE) for cause in CAUSES)), None)
    return f"{what} failed: {found[0].strip().rstrip('.') if found else f'exit code {result.exit_code}'}."


def _doubt(site: Site, result: Result) -> None:
    """A package that a network error left out may install next time, so the cache entry expires soon."""
    if CONNECTION_LOST.search(result.output):
        mark_provisional(site.entry)


def _service_set_up(project: Project) -> list[str]:
    return [command for name in project.services if (command := SERVICES[name].set_up(project.env))]


def _is_manifest(path: str) -> bool:
    return bool(MANIFEST.fullmatch(path.rpartition("/")[2])) or "/requirements/" in f"/{path}"


def _is_near(path: PurePosixPath, project: Project) -> bool:
    return path.is_relative_to(project.path) or path.parent in PurePosixPath(project.path).parents


def _hash(inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]
