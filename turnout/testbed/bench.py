import asyncio
import stat
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from turnout.core.errors import Invalid, NotConfigured, TurnoutError
from turnout.core.scratch import scratch_folder
from turnout.sandbox import Limits, Mount, Result, Sandbox
from turnout.sandbox.disk import walk
from turnout.sandbox.protocol import DEFAULT_LIMITS, NO_VARIABLES, git_mounts
from turnout.testbed.base import Base
from turnout.testbed.cache import Cache
from turnout.testbed.dependencies import commands_for
from turnout.testbed.environment import BUILD, DEPS, preamble, variables
from turnout.testbed.files import is_plain_path
from turnout.testbed.install import Installer
from turnout.testbed.installed import Installed
from turnout.testbed.project import Project
from turnout.testbed.registries import RegistryToken
from turnout.testbed.results import TestRun
from turnout.testbed.runtimes import Runtimes
from turnout.testbed.tree import Tree, copy_files

INSTALL_LIMITS = Limits(seconds=1200)
CACHE_BYTES = 10 * 2**30
COMMAND = PurePosixPath("/command")
NO_TESTS = "No way to test this repository was detected. Set its test command."


@dataclass(frozen=True)
class Bench:
    """A test bench: a checkout with its dependencies, a shell in it, and fresh copies of its base to test."""

    sandbox: Sandbox
    root: Path
    projects: Sequence[Project]
    limits: Limits
    error: TurnoutError | None  # why no test can run; `Unavailable` if a retry may help
    _installer: Installer
    _installs: Sequence[Installed | TurnoutError | None]  # for each project
    _scratch: Path

    @classmethod
    @asynccontextmanager
    async def prepare(
        cls,
        sandbox: Sandbox,
        root: Path,
        projects: Sequence[Project] | TurnoutError,
        *,
        cache: Path,
        network: bool,
        programs: Path | None = None,
        base: str = "HEAD",
        token: RegistryToken | None = None,
        limits: Limits = DEFAULT_LIMITS,
        install_limits: Limits = INSTALL_LIMITS,
        cache_bytes: int = CACHE_BYTES,
    ) -> AsyncIterator[Self]:
        """Install from the commit `base`. `projects` may be the reason why they are not known.

        `programs` is the cache that all repositories share, for other versions of Python and the like.
        """
        root, entries = root.resolve(), Cache(cache.resolve(), cache_bytes)
        runtimes = Runtimes(sandbox, entries, (programs or cache).resolve(), network)
        commit = await Base.read(root, base)
        installer = Installer(sandbox, commit, entries, runtimes, network, token, install_limits)
        error = projects if isinstance(projects, TurnoutError) else NotConfigured(NO_TESTS)
        projects = [] if isinstance(projects, TurnoutError) else projects
        async with AsyncExitStack() as stack:

            async def install(project: Project) -> Installed | TurnoutError | None:
                if not is_plain_path(root, project.path) or not (root / project.path).is_dir():
                    return Invalid(f"The project path {project.path} is not a folder of the repository.")
                try:
                    return await stack.enter_async_context(installer.installed(project))
                except TurnoutError as failure:
                    return failure

            installs = [await install(project) for project in projects]
            for index, project in enumerate(projects):
                shared = [installs[projects.index(each)] for each in _lenders(project, projects)]
                if not project.install and shared and all(isinstance(e, TurnoutError) for e in shared):
                    installs[index] = shared[0]
            failures = [each for each in installs if isinstance(each, TurnoutError)]
            problem = next(iter(failures), error) if len(failures) == len(projects) else None
            scratch = await stack.enter_async_context(scratch_folder())
            yield cls(sandbox, root, projects, limits, problem, installer, installs, scratch)

    @property
    def base(self) -> str:
        return self._installer.base.commit

    @property
    def files(self) -> Collection[str]:
        """The paths in the base commit."""
        return self._installer.base.files

    @property
    def problem(self) -> str | None:
        """Why no test can run. Its first line is the cause, and any others are the install's output."""
        return str(self.error) if self.error else None

    def problem_of(self, project: Project) -> str | None:
        install = self._installs[self.projects.index(project)]
        return str(install) if isinstance(install, TurnoutError) else None

    @property
    def notes(self) -> list[str]:
        """Warnings about the install that do not stop tests from running."""
        failures = [str(each) for each in self._installs if isinstance(each, TurnoutError)]
        notes = [note for each in self._installed(self.projects) for note in each.record.notes]
        return [
            *(failure for failure in dict.fromkeys(failures) if failure != self.problem),
            *notes,
            *self._installer.base.gaps,
        ]

    @property
    def lent(self) -> list[str]:
        """The paths under the root that the install added, which are not part of any change."""
        return sorted({path for each in self._installed(self.projects) for path in each.paths})

    async def shell(self, command: str, *, seconds: float | None = None) -> Result:
        """Run a command at the root itself, where what it writes stays."""
        # Two projects in one language cannot both be on PATH. The one that the command names wins.
        projects = sorted(self.projects, key=lambda each: each.path == "." or each.path not in command)
        await asyncio.to_thread(self._copy_generated, self.root)
        async with scratch_folder() as scratch:
            script = scratch / COMMAND.name  # in a file, since an argument's length is limited
            script.write_bytes(command.encode(errors="replace"))
            began = script.stat().st_ctime_ns
            result = await self._run_with(
                projects,
                f'exec "$(command -v bash || echo sh)" {COMMAND}',
                self.root,
                cwd=".",
                mounts=[Mount(script, COMMAND), self._build_cache("shell")],
                env=NO_VARIABLES,
                limits=replace(self.limits, seconds=seconds or self.limits.seconds),
            )
        if result.ended_by != "disk":
            return result
        await asyncio.to_thread(_remove_written, self.root, began, self._installer.base.files)
        await asyncio.to_thread(_remove_written, self._scratch, began, ())
        return replace(result, output=f"{result.output}\n[The new files that it wrote were removed.]")

    @asynccontextmanager
    async def with_dependencies_of(self, patch: str) -> AsyncIterator[Self]:
        """This bench with the packages that the patch adds or changes. `Invalid` if their install fails."""
        installs = list(self._installs)
        async with AsyncExitStack() as stack:
            for index, command in (await commands_for(patch, self._installer.base, self.projects)).items():
                if not isinstance(below := installs[index], TurnoutError):
                    extended = self._installer.extended(self.projects[index], below, command)
                    installs[index] = await stack.enter_async_context(extended)
            yield self if installs == list(self._installs) else replace(self, _installs=installs)

    @asynccontextmanager
    async def fresh_tree(self) -> AsyncIterator[Path]:
        """The base commit's files, with those that the install generated."""
        async with scratch_folder() as tree:
            await self._installer.base.export(tree)
            await asyncio.to_thread(self._copy_generated, tree)
            yield tree

    async def build(self, project: Project, tree: Path) -> Result | None:
        """A workspace's member is built from the workspace's root."""
        for each in (project, *_lenders(project, self.projects)):
            if each.build:
                return await self.execute(each, each.build, tree)
        return None

    async def execute(
        self,
        project: Project,
        command: str,
        tree: Path,
        *,
        mounts: Sequence[Mount] = (),
        env: Mapping[str, str] = NO_VARIABLES,
        limits: Limits | None = None,
    ) -> Result:
        """Run a command in the project's folder of a fresh tree, with all that its tests need."""
        if isinstance(install := self._installs[self.projects.index(project)], TurnoutError):
            raise install
        mounts = [*git_mounts(self.root), self._build_cache("tests"), *mounts]
        return await self._run_with(
            [project, *_lenders(project, self.projects)],
            command,
            tree,
            cwd=project.path,
            mounts=mounts,
            env=env,
            limits=limits or self.limits,
        )

    async def _run_with(
        self,
        projects: Sequence[Project],
        command: str,
        tree: Path,
        *,
        cwd: str,
        mounts: Sequence[Mount],
        env: Mapping[str, str],
        limits: Limits,
    ) -> Result:
        """Where projects differ, the first one wins."""
        async with scratch_folder() as scratch:
            lent: dict[PurePosixPath, Mount] = {}
            for each in reversed(self._installed(projects)):
                deps = [
                    Mount(path, DEPS / path.name) for path in each.deps.iterdir() if not path.is_symlink()
                ]
                lent |= {
                    mount.target: mount
                    for mount in (*deps, *each.programs, *each.package_mounts(tree, scratch))
                }
            return await self.sandbox.run(
                f"{preamble(projects)}\n{command}",
                checkout=tree,
                cwd=cwd,
                mounts=[*lent.values(), *mounts],
                env=variables(projects, tree) | {"BASE_COMMIT": self.base} | dict(env),
                limits=limits,
            )

    def _installed(self, projects: Sequence[Project]) -> list[Installed]:
        installs = (self._installs[self.projects.index(project)] for project in projects)
        return [each for each in installs if isinstance(each, Installed)]

    def _copy_generated(self, tree: Path) -> None:
        for each in self._installed(self.projects):
            each.copy_into(tree, each.record.generated)

    def _build_cache(self, user: str) -> Mount:
        """The model's shell has its own, so that nothing it compiles replaces the code under test."""
        (self._scratch / user).mkdir(exist_ok=True)
        return Mount(self._scratch / user, BUILD, writable=True)

    async def run(self, files: Sequence[str] | None = None) -> TestRun:
        """Run test files, named from the repository's root, as they are now. None runs all; [] runs none."""
        if self.error:
            raise self.error
        async with scratch_folder() as tree:
            await asyncio.to_thread(copy_files, self.root, tree)
            await asyncio.to_thread(self._copy_generated, tree)
            return await Tree(self, tree).run(files)


def _lenders(project: Project, projects: Sequence[Project]) -> list[Project]:
    """A project with no install of its own uses those of the projects around it, the nearest first."""
    around = [
        each
        for each in projects
        if each.install and PurePosixPath(each.path) in PurePosixPath(project.path).parents
    ]
    return [] if project.install else sorted(around, key=lambda each: -len(each.path))


def _remove_written(folder: Path, since_ns: int, committed: Collection[str]) -> None:
    for name, status in reversed(list(walk([folder]))):
        path = Path(name)
        if status.st_ctime_ns >= since_ns and str(path.relative_to(folder)) not in committed:
            with suppress(OSError):  # a folder that holds older files stays
                path.rmdir() if stat.S_ISDIR(status.st_mode) else path.unlink()
