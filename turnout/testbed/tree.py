"""One state of a repository's files, built once, whose tests can be run any number of times."""

import asyncio
import json
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from turnout.core.errors import Invalid
from turnout.core.scratch import scratch_folder
from turnout.sandbox import Mount, Result
from turnout.sandbox.process import shorten
from turnout.testbed import reports, tap
from turnout.testbed.files import is_plain_path, read_text
from turnout.testbed.project import Project
from turnout.testbed.results import Status, TestRun, by_name
from turnout.testbed.runners import REPORT, REPORTERS, command_for, runner_of

if TYPE_CHECKING:
    from turnout.testbed.bench import Bench

COMMAND_NOT_RUN = (126, 127)
COVERAGE_MISSED = re.compile(
    r"ERROR: .*[Cc]overage|coverage threshold|Required test coverage|Coverage failure|No coverage generated"
)


class Tree:
    def __init__(self, bench: "Bench", path: Path) -> None:
        self.path = path
        self._bench = bench
        self._builds: dict[int, TestRun] = {}

    async def run(self, files: Sequence[str] | None = None, *, seconds: float | None = None) -> TestRun:
        """Run test files, named from the repository's root. None runs all; [] runs none.

        A project's folder stands for all the tests that its own command finds.
        """
        projects, limits = self._bench.projects, self._bench.limits
        chosen: dict[int, list[str]] = defaultdict(list)
        if files is None:
            chosen.update({index: [] for index in range(len(projects))})
        for file in files or ():
            if whole := [each for each in projects if each.path == file and not self._bench.problem_of(each)]:
                chosen.update({projects.index(each): [] for each in whole})
                continue
            # Path.is_file raises on a name too long.
            is_file = os.path.isfile(self.path / file)  # noqa: PTH113
            if file.startswith("/") or not is_file or not is_plain_path(self.path, file):
                raise Invalid(f"{file[:1000]} is not a file of the repository.")
            if not (project := owner(projects, file)):
                raise Invalid(not_covered(projects, file))
            chosen[projects.index(project)].append(str(PurePosixPath(file).relative_to(project.path)))
        runs = [await self._build(index) for index in chosen]
        cap = min(seconds or limits.seconds, limits.seconds)
        runs += [await self._run(projects[index], names, cap) for index, names in chosen.items()]
        return TestRun(
            tests=by_name(test for run in runs for test in run.tests.items()),
            by_exit_code=[name for run in runs for name in run.by_exit_code],
            output=shorten("\n".join(run.output for run in runs if run.output), limits.kept_output_bytes),
            ended_by=next((run.ended_by for run in runs if run.ended_by), None),
            crashed=any(run.crashed for run in runs),
            seconds=sum(run.seconds for run in runs),
        )

    async def _build(self, index: int) -> TestRun:
        """A failed build counts as a test in error. The tests still run, since they may not need it."""
        if index not in self._builds:
            project = self._bench.projects[index]
            result = await self._bench.build(project, self.path)
            self._builds[index] = TestRun()
            if result and result.exit_code:
                name = f"{_prefix(project)}build"
                self._builds[index] = TestRun(tests={name: "error"}, output=f"{name}\n{result.output}")
        return self._builds[index]

    async def _run(self, project: Project, files: list[str], seconds: float) -> TestRun:
        """On a copy, so that no run sees what another left."""
        limits, began = self._bench.limits, time.monotonic()
        async with scratch_folder() as scratch:
            copy, report = scratch / "tree", scratch / "report" / REPORT.name
            report.parent.mkdir()
            await asyncio.to_thread(copy_files, self.path, copy)
            old_xml = set() if runner_of(project) else await asyncio.to_thread(_xml_files, copy)
            result = await self._bench.execute(
                project,
                await asyncio.to_thread(command_for, project, copy / project.path, files),
                copy,
                mounts=[
                    Mount(Path(__file__).parent / "reporters", REPORTERS),
                    Mount(report.parent, REPORT.parent, writable=True),
                ],
                env=_variables(project, files),
                # Some runners report only through their output, so all of it is needed.
                limits=replace(limits, seconds=seconds, kept_output_bytes=limits.output_bytes),
            )
            evidence = reports.Evidence(
                read_text(report, reports.MAX_REPORT_BYTES), result.output, copy, project.path
            )
            run = await asyncio.to_thread(_read, project, evidence, result, old_xml)
        prefix = _prefix(project)
        return TestRun(
            tests={prefix + name: status for name, status in run.tests.items()},
            by_exit_code=[prefix + name for name in run.by_exit_code],
            output=f"{prefix}$ {' '.join([project.test, *files])}\n{result.output}",
            ended_by=result.ended_by,
            crashed=run.crashed,
            seconds=time.monotonic() - began,
        )


def owner(projects: Sequence[Project], file: str) -> Project | None:
    """The innermost project that holds the file and whose runner knows its language."""
    path = PurePosixPath(file)
    owners = [
        project
        for project in projects
        if path.is_relative_to(project.path)
        and (not (runner := runner_of(project)) or path.suffix in runner.suffixes)
    ]
    return max(
        owners, key=lambda each: (len(PurePosixPath(each.path).parts), bool(runner_of(each))), default=None
    )


def not_covered(projects: Sequence[Project], file: str) -> str:
    known = "; ".join(f"`{project.test}` in {project.path}" for project in projects)
    return f"No test command covers {file}. The commands are: {known}."


def copy_files(source: Path, target: Path) -> None:
    """Without the files' times, so that compilers rebuild whatever may have changed."""
    leave_out = shutil.ignore_patterns(".git", "__pycache__", "surefire-reports")
    shutil.copytree(source, target, True, leave_out, shutil.copy, dirs_exist_ok=True)


def _prefix(project: Project) -> str:
    return "" if project.path == "." else f"{project.path}: "


def _variables(project: Project, files: list[str]) -> dict[str, str]:
    if runner_of(project):
        return {"TURNOUT_TEST_FILES": json.dumps(files)}
    # `make test` and its like often hide pytest.
    return {"PYTEST_ADDOPTS": f"--junitxml={REPORT} {project.env.get('PYTEST_ADDOPTS', '')}"}


def _read(
    project: Project, evidence: reports.Evidence, result: Result, old_xml: set[tuple[str, int]]
) -> TestRun:
    runner = runner_of(project)
    try:
        tests = by_name(runner.read(evidence) if runner else _any_report(project, evidence, old_xml))
    except reports.UNREADABLE:
        return TestRun(tests={project.test: "error"}, crashed=True)
    if not runner and not tests:
        return TestRun(tests={project.test: _status_of(result)}, by_exit_code=[project.test])
    explained = {"failed", "error"} & set(tests.values()) or (tests and COVERAGE_MISSED.search(result.output))
    found_none = runner and not tests and result.exit_code == runner.no_tests_exit_code
    if result.exit_code and not explained and not found_none:
        return TestRun(tests=tests | {project.test: "error"}, crashed=True)
    return TestRun(tests=tests)


def _any_report(
    project: Project, evidence: reports.Evidence, old_xml: set[tuple[str, int]]
) -> reports.Results:
    """JUnit XML that the command wrote in the checkout or printed, or else TAP that it printed."""
    if project.runner == "exit-code":
        return iter(())
    if evidence.report:
        return reports.pytest(evidence)
    written = sorted(name for name, _ in _xml_files(evidence.tree) - old_xml)
    if results := list(reports.junit_files(evidence, written)):
        return iter(results)
    start, end = evidence.output.find("<testsuite"), evidence.output.rfind("</testsuite")
    if 0 <= start < end:
        return reports.junit(evidence.output[start : evidence.output.index(">", end) + 1])
    return tap.any_producer(evidence) if tap.is_tap(evidence.output) else iter(())


def _xml_files(tree: Path) -> set[tuple[str, int]]:
    """Each with the time of its last change."""
    return {(str(path.relative_to(tree)), path.lstat().st_mtime_ns) for path in tree.rglob("*.xml")}


def _status_of(result: Result) -> Status:
    if result.ended_by or result.exit_code in COMMAND_NOT_RUN:
        return "error"
    return "failed" if result.exit_code else "passed"
