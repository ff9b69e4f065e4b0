"""For each test runner: how to ask it for some files, and how to read a result per test from it."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from turnout.testbed import reports, tap
from turnout.testbed.files import read_text
from turnout.testbed.project import Project, RunnerName
from turnout.testbed.results import Status

REPORTERS = PurePosixPath("/reporters")
REPORT = PurePosixPath("/report/tests")
PYTHON = (".py",)
JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
LOADS_TYPESCRIPT = re.compile(r"tsx|ts-node|ts-mocha|-types\b|register|\.[cm]?ts\b")


def _paths(folder: Path, files: Sequence[str]) -> list[str]:
    return [f"./{file}" if file.startswith(("-", "@")) else file for file in files]


def _patterns(folder: Path, files: Sequence[str]) -> list[str]:
    return [f"/{re.escape(file)}$" for file in files]


def _modules(folder: Path, files: Sequence[str]) -> list[str]:
    return [file.removeprefix("src/").removesuffix(".py").replace("/", ".") for file in files]


def _compiled(folder: Path, files: Sequence[str]) -> list[str]:
    """For each TypeScript file, the JavaScript that the build made of it."""
    built: list[PurePosixPath] = []
    for parent, children, names in os.walk(folder):
        children[:] = [name for name in children if name != "node_modules"]
        built += [
            PurePosixPath(Path(parent, name).relative_to(folder)) for name in names if name.endswith("js")
        ]

    def twin(file: PurePosixPath) -> PurePosixPath:
        found = [each for each in built if each.stem == file.stem and "ts" in file.suffix]
        return max(
            found, key=lambda each: (len({*each.parts} & {*file.parts}), -len(each.parts)), default=file
        )

    return [str(twin(PurePosixPath(file))) for file in files]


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
    one_by_one: bool = False  # its names lack the file, or one file's crash would hide the others
    compiles: bool = True  # finds its own way from a TypeScript file to what it runs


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
    "django": Runner(
        r"(manage\.py|-m django|django-admin) test\b",
        "--noinput",
        PYTHON,
        reports.ours,
        _modules,
        rewrite=(
            r"(?:(?:\S*python[\d.]*|coverage run)(?: -\S+)*? )?(?:-m )?"
            r"(\S*manage\.py|django|django-admin) test\b",
            rf"python3 {REPORTERS}/run_django.py \1 test",
        ),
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
        compiles=False,
    ),
    "vitest": Runner(
        r"\bvitest\b",
        f"--reporter=default --reporter=json --outputFile.json={REPORT} --coverage.enabled=false",
        JAVASCRIPT,
        reports.jest,
        no_tests_exit_code=1,
    ),
    "jest": Runner(
        r"\bjest\b",
        f"--json --outputFile={REPORT} --passWithNoTests --coverage=false --bail=0",
        JAVASCRIPT,
        reports.jest,
        _patterns,
    ),
    "mocha": Runner(
        r"\b_?mocha\b",
        f"--reporter {REPORTERS}/mocha.cjs --no-bail --exit",
        JAVASCRIPT,
        reports.ours,
        compiles=False,
    ),
    "borp": Runner(
        r"\bborp\b", f"--reporter spec --reporter {REPORTERS}/node.mjs:{REPORT}", JAVASCRIPT, reports.ours
    ),
    "ava": Runner(r"(^|[\s/])ava(\s|$)", "--tap --no-fail-fast", JAVASCRIPT, tap.ava, one_by_one=True),
    "tape": Runner(r"(^|[\s/])tape(\s|$)", "", JAVASCRIPT, tap.tape, one_by_one=True, compiles=False),
    "tap": Runner(
        r"^(\w+=\S* |npx |\S*/)*tap(\s|$)",
        "--reporter=tap --jobs=1 --no-bail",
        JAVASCRIPT,
        tap.node_tap,
        compiles=False,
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
    """None for a command that is judged by the JUnit XML or TAP that it writes, or else by its exit code."""
    if project.runner:
        return RUNNERS.get(project.runner)
    last_step = re.split(r"&&|;|\|", project.test)[-1].strip()
    return next((runner for runner in RUNNERS.values() if re.search(runner.recognised_by, last_step)), None)


def takes_files(project: Project) -> bool:
    return bool(runner_of(project)) or "{files}" in project.test


def command_for(project: Project, folder: Path, files: Sequence[str]) -> str:
    """The shell command that runs `files`, named relative to the project's built `folder`, or all tests."""
    if not (runner := runner_of(project)):
        return project.test.replace("{files}", shlex.join(_paths(folder, files)) or project.all_tests)
    command = re.sub(*runner.rewrite, project.test) if runner.rewrite else project.test
    command = command if "{files}" in command else command + " {files}"
    command = command.replace("{files}", f"{runner.options} {{files}}")
    if not files:
        return command.replace("{files}", project.all_tests)
    if not runner.compiles and not LOADS_TYPESCRIPT.search(f"{project.test} {project.all_tests}"):
        files = _compiled(folder, files)
    chosen = shlex.join(runner.select(folder, files))
    if not runner.one_by_one:
        return command.replace("{files}", chosen)
    each = command.replace("{files}", '"$file"')
    heading = f'printf "\\n{tap.FILE_HEADING}%s\\n" "$file"'
    return f"for file in {chosen}; do {heading}; ({each}) || failed=1; done; exit ${{failed:-0}}"
