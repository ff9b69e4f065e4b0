"""For each test runner: how to ask it for some files, and how to read a result per test from it."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from turnout.testbed import reports
from turnout.testbed.files import read_text
from turnout.testbed.project import Project, RunnerName
from turnout.testbed.results import Status

REPORTERS = PurePosixPath("/reporters")
REPORT = PurePosixPath("/report/tests")
PYTHON = (".py",)
JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")


def _paths(folder: Path, files: Sequence[str]) -> list[str]:
    return [f"./{file}" if file.startswith(("-", "@")) else file for file in files]


def _patterns(folder: Path, files: Sequence[str]) -> list[str]:
    return [f"/{re.escape(file)}$" for file in files]


def _go_packages(folder: Path, files: Sequence[str]) -> list[str]:
    source = "\n".join(read_text(folder / file) for file in files)
    names = re.findall(r"^func ((?:Test|Example|Fuzz)\w*)\(", source, re.MULTILINE)
    return [f"-run=^({'|'.join(names)})$", *sorted({f"./{PurePosixPath(file).parent}" for file in files})]


def _cargo_targets(folder: Path, files: Sequence[str]) -> list[str]:
    """Only integration tests can be chosen by file; for any other, all tests run."""
    paths = [PurePosixPath(file) for file in files]
    if all(path.parent.name == "tests" and "src" not in path.parts for path in paths):
        return [f"--test={path.stem}" for path in paths]
    return []


def _java_classes(folder: Path, files: Sequence[str]) -> list[str]:
    classes = ",".join(PurePosixPath(file).stem for file in files)
    return [f"-Dtest={classes}", "-Dsurefire.failIfNoSpecifiedTests=false"]


@dataclass(frozen=True)
class Runner:
    recognised_by: str
    options: str
    suffixes: tuple[str, ...]
    read: Callable[[reports.Evidence], Iterable[tuple[str, Status]]]
    select: Callable[[Path, Sequence[str]], list[str]] = _paths
    rewrite: tuple[str, str] | None = None
    no_tests_exit_code: int = 0


RUNNERS: dict[RunnerName, Runner] = {
    "pytest": Runner(
        r"\bpytest\b",
        f"--junitxml={REPORT} --continue-on-collection-errors --maxfail=0",
        PYTHON,
        reports.pytest,
        no_tests_exit_code=5,
    ),
    "unittest": Runner(
        r"-m unittest\b", "", PYTHON, reports.ours, rewrite=("-m unittest", f"{REPORTERS}/run_unittest.py")
    ),
    "node": Runner(
        r"\b(node|tsx)\b.* --test(\s|$)",
        "",
        JAVASCRIPT,
        reports.ours,
        rewrite=(
            r" --test(\s|$)",
            f" --test --test-reporter=spec --test-reporter-destination=stdout"
            f" --test-reporter={REPORTERS}/node.mjs --test-reporter-destination={REPORT} ",
        ),
    ),
    "vitest": Runner(
        r"\bvitest\b",
        f"--reporter=default --reporter=json --outputFile.json={REPORT}",
        JAVASCRIPT,
        reports.jest,
        no_tests_exit_code=1,
    ),
    "jest": Runner(
        r"\bjest\b", f"--json --outputFile={REPORT} --passWithNoTests", JAVASCRIPT, reports.jest, _patterns
    ),
    "go": Runner(r"\bgo test\b", "-v -count=1", (".go",), reports.go, _go_packages),
    "cargo": Runner(
        r"\bcargo test\b",
        "",
        (".rs",),
        reports.cargo,
        _cargo_targets,
        rewrite=("cargo test( --no-fail-fast)?", "cargo test --no-fail-fast"),
    ),
    "maven": Runner(
        r"\bmvnw?\b", "-Dmaven.test.failure.ignore=true", (".java", ".kt"), reports.surefire, _java_classes
    ),
}


def runner_of(project: Project) -> Runner | None:
    """None for a command that is judged by its exit code alone."""
    if project.runner:
        return RUNNERS.get(project.runner)
    last_step = re.split(r"&&|;|\|", project.test)[-1]
    return next((runner for runner in RUNNERS.values() if re.search(runner.recognised_by, last_step)), None)


def command_for(project: Project, folder: Path, files: Sequence[str]) -> str:
    """The shell command that runs `files`, named relative to the project's `folder`, or all tests."""
    runner = runner_of(project)
    chosen = shlex.join((runner.select if runner else _paths)(folder, files)) if files else project.all_tests
    command = project.test
    if runner:
        chosen = f"{runner.options} {chosen}".strip()
        command = re.sub(*runner.rewrite, command) if runner.rewrite else command
        command = command if "{files}" in command else command + " {files}"
    return command.replace("{files}", chosen)
