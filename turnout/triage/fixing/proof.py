"""Runs the tests without and with the change, and says what that shows. The model has no say in it."""

import asyncio
import re
from dataclasses import dataclass

from turnout.core.errors import Invalid
from turnout.core.redaction import redact
from turnout.testbed import Bench, TestRun, compare, related_tests, weakened_tests
from turnout.testbed.proof import Proof
from turnout.triage.fixing.workshop import Workshop
from turnout.triage.prompts import without_middle

KEPT_OUTPUT_CHARS = 6000
MAX_NAMES = 50
EMPTIED = -1  # in place of a run's repeat number

_UNDEFINED = re.compile(r"(?:NameError: name '|ReferenceError: )(\w+)'? is not defined")
_ABSENT = re.compile(r"(?:module '[\w.]+' has no attribute|ImportError: cannot import name) '(\w+)'")


@dataclass(frozen=True)
class Reproduction:
    """The run of the model's tests on the unchanged code."""

    run: TestRun
    failing: list[str]
    problem: str | None = None
    passed: bool = False


@dataclass(frozen=True)
class Verdict:
    proof: Proof
    objection: str | None  # what the model could still mend


class Prover:
    def __init__(self, bench: Bench, workshop: Workshop, ticket: str) -> None:
        self._ticket = ticket
        self._bench = bench
        self._workshop = workshop
        self._runs: dict[tuple[str, tuple[str, ...] | None, int], TestRun] = {}

    async def run_file(self, path: str) -> TestRun:
        await self._workshop.lay_out()
        return await self._bench.run([path])

    async def reproduce(self) -> Reproduction:
        tests = await self._workshop.patch_of(self._workshop.changed_tests)
        files = await self._own_files()
        run, base = await self._run(tests, files), await self._on_base(files)
        new = [name for name in run.tests if name not in base.tests or name in run.by_exit_code]
        failing = [name for name in new if run.tests[name] == "failed"]
        if cap := run.ended_by or base.ended_by:
            return Reproduction(run, [], f"The test run reached its cap on {cap}.")
        for name in set(_UNDEFINED.findall(run.output)) - set(_UNDEFINED.findall(base.output)):
            if re.search(rf"^\+.*\b{name}\b", tests, re.MULTILINE):
                return Reproduction(run, [], f"The test uses {name} without importing or defining it.")
        # Adding a function that nothing calls would make such a test pass.
        for name in set(_ABSENT.findall(run.output)) - set(_ABSENT.findall(base.output)):
            if re.search(rf"^\+.*\b{name}\b", tests, re.MULTILINE) and name not in self._ticket:
                return Reproduction(run, [], f"The test uses {name}, which the code does not have.")
        if failing:
            return Reproduction(run, failing)
        if run.outcome != "error" and any(run.tests[name] == "passed" for name in new):
            return Reproduction(run, [], "The test passes on the unchanged code.", passed=True)
        return Reproduction(
            run, [], "No new test ran: it could not be loaded, or the runner did not find it."
        )

    async def judge(self, patch: str, no_test_because: str | None) -> Verdict:
        """A new test must fail in two runs without the change, and pass in two with it."""
        workshop = self._workshop
        tests, own = await workshop.patch_of(workshop.changed_tests), await self._own_files()
        related = await self._related(workshop.changed_tests + workshop.changed_code)
        files = list(dict.fromkeys(own + related)) or None
        first = await self.reproduce() if own else Reproduction(TestRun(), [], no_test_because)
        base = await self._on_base(files)
        before = await self._run(tests, files, repeat=1) if own else base
        after = await self._run(patch, files)
        seen = compare(before, after, base=base)

        new = [name for name in first.failing if before.tests.get(name) == "failed"]
        failing = [name for name in new if name not in seen.fixed]
        broken = [name for name in seen.broken if name not in new]
        if (new or broken) and not (failing or after.ended_by):
            again = await self._run(patch, files if broken else own, repeat=1)
            broken = [name for name in broken if again.tests.get(name) != "passed"]
            failing = [name for name in new if again.tests.get(name) != "passed"]
            if failing or not own:
                after = again

        objection = None
        if after.ended_by:
            broken = []  # those that never got their turn
            objection = (
                None if base.ended_by else f"With the change, tests reach the cap on {after.ended_by}."
            )
        elif failing:
            objection = f"The new test still fails: {_listed(failing)}."
        elif broken:
            objection = f"These tests fail with the change: {_listed(broken)}."
        doubt = objection or _doubt(first, new, base, before, after)
        proof = Proof(
            status="unproven" if doubt else "proven",
            reason=redact(doubt or ""),
            fixed=_names([name for name in new if name not in failing]),
            broken=_names(broken),
            already_failing=_names(seen.already_failing),
            weakened=weakenings(patch),
            before=_kept(before),
            after=_kept(after),
        )
        return Verdict(proof, objection)

    async def _own_files(self) -> list[str]:
        changed = self._workshop.changed_tests
        runnable = [path for path in await self._related(changed) if path in changed]
        return runnable or [path for path in changed if self._covers(path)]

    async def _related(self, paths: list[str]) -> list[str]:
        await self._workshop.lay_out()
        related = await asyncio.to_thread(related_tests, self._workshop.root, paths) if paths else []
        return [path for path in related if self._covers(path)]

    def _covers(self, path: str) -> bool:
        try:
            self._bench.owner(path)
        except Invalid:
            return False
        return True

    async def _on_base(self, files: list[str] | None) -> TestRun:
        """A command such as `pytest tests` runs more than it is given, so it runs even for a new file."""
        await self._workshop.lay_out("")
        if not files or any((self._workshop.root / path).exists() for path in files):
            return await self._run("", files)
        key = ("", tuple(files), EMPTIED)
        if key not in self._runs:
            await self._workshop.lay_out_empty(files)
            self._runs[key] = await self._bench.run(files)
        return self._runs[key]

    async def _run(self, patch: str, files: list[str] | None, *, repeat: int = 0) -> TestRun:
        key = (patch, None if files is None else tuple(files), repeat)
        if key not in self._runs:
            await self._workshop.lay_out(patch)
            present = files and [path for path in files if (self._workshop.root / path).exists()]
            self._runs[key] = await self._bench.run(present)
        return self._runs[key]


def weakenings(patch: str) -> list[str]:
    return [redact(each) for each in weakened_tests(patch)[:MAX_NAMES]]


def _doubt(first: Reproduction, new: list[str], *runs: TestRun) -> str | None:
    """Why a change that breaks nothing is still not proven."""
    if not first.failing:
        return f"No test shows the bug. {first.problem or ''}".strip()
    if cap := next((run.ended_by for run in runs if run.ended_by), None):
        return f"The related tests reached the cap on {cap}."
    if not new:
        return "The new test does not fail every time without the change."
    if set(new) <= set(first.run.by_exit_code):
        return (
            "The test command gives only an exit code, which cannot tell a failed test from a failed build."
        )
    return None


def _listed(names: list[str]) -> str:
    return ", ".join(name[:200] for name in names[:5]) + (" and more" if names[5:] else "")


def _names(names: list[str]) -> list[str]:
    return [redact(name)[:200] for name in names[:MAX_NAMES]]


def _kept(run: TestRun) -> str:
    return without_middle(redact(run.output), KEPT_OUTPUT_CHARS)
