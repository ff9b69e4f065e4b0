import asyncio
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Self

from turnout.core.errors import Invalid, NotConfigured
from turnout.sandbox import CHECKOUT, Limits, Mount, Result, Sandbox
from turnout.sandbox.process import shorten
from turnout.sandbox.protocol import DEFAULT_LIMITS, git_mounts
from turnout.testbed.cache import Cache
from turnout.testbed.files import is_plain_path, read_text, remove_tree
from turnout.testbed.install import LOCATIONS, OFFLINE, SEARCH_PATH, Installer, lend
from turnout.testbed.project import Project
from turnout.testbed.registries import RegistryToken
from turnout.testbed.reports import MAX_REPORT_BYTES, UNREADABLE, Evidence
from turnout.testbed.results import Status, TestRun, by_name
from turnout.testbed.runners import REPORT, REPORTERS, Runner, command_for, runner_of

INSTALL_LIMITS = Limits(seconds=1200)
CACHE_BYTES = 10 * 2**30
BUILD = PurePosixPath("/build")
BUILD_CACHES = {"GOCACHE": f"{BUILD}/go", "CARGO_TARGET_DIR": f"{BUILD}/cargo"}
COMMAND_NOT_RUN = (126, 127)


@dataclass(frozen=True)
class Bench:
    """A checkout with its dependencies. Each run gets a fresh copy of it, so no test can change it."""

    sandbox: Sandbox
    root: Path
    base: str
    projects: Sequence[Project]
    limits: Limits
    _installs: Sequence[Path | None]
    _build_cache: Path

    @classmethod
    @asynccontextmanager
    async def prepare(
        cls,
        sandbox: Sandbox,
        root: Path,
        projects: Sequence[Project],
        *,
        cache: Path,
        network: bool,
        base: str = "HEAD",
        token: RegistryToken | None = None,
        limits: Limits = DEFAULT_LIMITS,
        install_limits: Limits = INSTALL_LIMITS,
        cache_bytes: int = CACHE_BYTES,
    ) -> AsyncIterator[Self]:
        """Install from the commit `base`, whatever has been changed in `root` since."""
        root = root.resolve()
        if not projects:
            raise NotConfigured("No way to test this repository was detected. Set its test command.")
        for project in projects:
            if not is_plain_path(root, project.path) or not (root / project.path).is_dir():
                raise Invalid(f"The project path {project.path} is not a folder of the repository.")
        installer = Installer(sandbox, root, base, network, token, install_limits)
        entries = Cache(cache.resolve(), cache_bytes)
        async with AsyncExitStack() as stack:
            installs: list[Path | None] = []
            for project in projects:
                if project.install:
                    entry = entries.use(await installer.key(project), partial(installer.install, project))
                    installs.append(await stack.enter_async_context(entry))
                else:
                    installs.append(None)
            build_cache = await stack.enter_async_context(_scratch())
            yield cls(sandbox, root, await installer.commit(), projects, limits, installs, build_cache)

    async def run(self, files: Sequence[str] | None = None) -> TestRun:
        """Run test files, named from the repository's root, as they are now. None runs all; [] runs none."""
        chosen: dict[int, list[str]] = defaultdict(list)
        if files is None:
            chosen.update({index: [] for index in range(len(self.projects))})
        for file in files or ():
            index = self.owner(file)
            chosen[index].append(str(PurePosixPath(file).relative_to(self.projects[index].path)))
        runs = [await self._run(self.projects[i], self._installs[i], names) for i, names in chosen.items()]
        return TestRun(
            tests=by_name(test for run in runs for test in run.tests.items()),
            by_exit_code=[name for run in runs for name in run.by_exit_code],
            output=shorten("\n".join(run.output for run in runs), self.limits.kept_output_bytes),
            ended_by=next((run.ended_by for run in runs if run.ended_by), None),
        )

    def owner(self, file: str) -> int:
        """The innermost project that holds the file and whose runner knows its language."""
        path = PurePosixPath(file)
        # Path.is_file raises on a name too long.
        is_file = os.path.isfile(self.root / path)  # noqa: PTH113
        if path.is_absolute() or not is_file or not is_plain_path(self.root, path):
            raise Invalid(f"{file[:1000]} is not a file of the repository.")
        owners = []
        for index, project in enumerate(self.projects):
            runner = runner_of(project)
            if path.is_relative_to(project.path) and (not runner or path.suffix in runner.suffixes):
                owners.append((len(PurePosixPath(project.path).parts), bool(runner), index))
        if not owners:
            known = "; ".join(f"`{project.test}` in {project.path}" for project in self.projects)
            raise Invalid(f"No test command covers {file}. The commands are: {known}.")
        return max(owners)[-1]

    async def _run(self, project: Project, install: Path | None, files: list[str]) -> TestRun:
        async with _scratch() as scratch:
            tree, report = scratch / "tree", scratch / "report" / REPORT.name
            report.parent.mkdir()
            leave_out = shutil.ignore_patterns(".git", "__pycache__", "surefire-reports")
            # Without the files' times, so that compilers rebuild whatever may have changed.
            await asyncio.to_thread(shutil.copytree, self.root, tree, True, leave_out, shutil.copy)
            result = await self.sandbox.run(
                f"{SEARCH_PATH}\n{command_for(project, tree / project.path, files)}",
                checkout=tree,
                cwd=project.path,
                mounts=[
                    *git_mounts(self.root),
                    *(await asyncio.to_thread(lend, install, tree, scratch) if install else []),
                    Mount(Path(__file__).parent / "reporters", REPORTERS),
                    Mount(report.parent, REPORT.parent, writable=True),
                    Mount(self._build_cache, BUILD, writable=True),
                ],
                env=_environment(project, tree),
                # Some runners report only through their output, so all of it is needed.
                limits=replace(self.limits, kept_output_bytes=self.limits.output_bytes),
            )
            runner = runner_of(project)
            if runner:
                evidence = Evidence(read_text(report, MAX_REPORT_BYTES), result.output, tree, project.path)
                tests = await asyncio.to_thread(_read_results, project, runner, evidence, result)
            else:
                tests = {project.test: _status_of(result)}
        prefix = "" if project.path == "." else f"{project.path}: "
        tests = {prefix + name: status for name, status in tests.items()}
        return TestRun(
            tests=tests,
            by_exit_code=[] if runner else list(tests),
            output=f"{prefix}$ {' '.join([project.test, *files])}\n{result.output}",
            ended_by=result.ended_by,
        )


def _environment(project: Project, tree: Path) -> dict[str, str]:
    # First on Python's path, so that the checkout wins over a copy that the install made of it.
    folders = [CHECKOUT / project.path]
    if not (tree / project.path / "src/__init__.py").exists():
        folders.insert(0, folders[0] / "src")
    python = {"PYTHONPATH": ":".join(map(str, folders)), "UV_NO_SYNC": "1", "PYTHONUNBUFFERED": "1"}
    return LOCATIONS | OFFLINE | BUILD_CACHES | python | project.env


def _read_results(project: Project, runner: Runner, evidence: Evidence, result: Result) -> dict[str, Status]:
    try:
        tests = by_name(runner.read(evidence))
    except UNREADABLE:
        return {project.test: "error"}
    explained = {"failed", "error"} & set(tests.values())
    if result.exit_code and not explained and (tests or result.exit_code != runner.no_tests_exit_code):
        tests[project.test] = "error"
    return tests


def _status_of(result: Result) -> Status:
    if result.ended_by or result.exit_code in COMMAND_NOT_RUN:
        return "error"
    return "failed" if result.exit_code else "passed"


@asynccontextmanager
async def _scratch() -> AsyncIterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="turnout-"))
    try:
        yield folder
    finally:
        await asyncio.to_thread(remove_tree, folder)
