"""Finds the tests of a patch that fail without its code and pass with it, every time."""

import asyncio
import re
from dataclasses import dataclass, field
from functools import partial

from turnout.testbed.definitions import Definition
from turnout.testbed.results import TestRun, listed
from turnout.testbed.sides import Side, Sides

MIN_BATCH_SECONDS = 30
SLOW_SECONDS = 120  # a failure that takes this long is a runner's own timeout, and is not waited for again
# How many times each side runs, and for how long further rounds are started after the second.
ROUNDS, ROUND_SECONDS = 5, 5.0
WARY_ROUNDS, WARY_SECONDS = 10, 30.0
RANDOM = re.compile(r"random\b|\brand(int|range|om)|urandom|\bsecrets\.\w+\(|\bshuffle", re.IGNORECASE)
CHANCE = re.compile(
    rf"{RANDOM.pattern}|uuid4|pid\b|Thread\(|new Date\(\)"
    r"|\b(time|time_ns|now|monotonic|perf_counter|hrtime|hash|id)\(",
    re.IGNORECASE,
)
ASSERTED = re.compile(r"AssertionError|^ +operator: (?!error)|^E +assert |^ +Expected: ", re.MULTILINE)
ABSENT = re.compile(
    r"module '[\w.]+' has no attribute|cannot import name|No module named|is not a (function|constructor)"
)


@dataclass
class Reproduction:
    files: list[str]
    alone: bool
    before: TestRun
    after: TestRun = field(default_factory=TestRun)
    fixed: list[str] = field(default_factory=list)
    weak: bool = False  # without the fix the tests could not load or finish, so no assertion failed
    doubt: str | None = None
    output: str = ""  # that shows the doubt

    @property
    def batch_seconds(self) -> float:
        """The cap on a run of further tests. It grows with a runner that is slow to start."""
        return max(MIN_BATCH_SECONDS, 3 * self.after.seconds)

    @property
    def repeat_seconds(self) -> float:
        """The cap on a further run without the fix. Many failures can take a runner long to report."""
        return max(self.batch_seconds, 0 if self.before.ended_by else 3 * self.before.seconds)

    def hangs(self, without: TestRun) -> bool:
        """The bug may be an endless loop, or a promise that never settles."""
        return without.ended_by == "time" and without.seconds >= 3 * self.after.seconds

    def doubted(self, doubt: str, run: TestRun) -> "Reproduction":
        self.doubt, self.output = doubt, run.output
        return self


async def reproduce(sides: Sides, own: list[str], users: list[str], folders: list[str]) -> Reproduction:
    """First the tests that the patch adds or changes, alone. Failing that, its `own` files whole, since a
    test may need its neighbours or be a row of a table; then the `users` of the test data that it changes.
    If no test of its own has run by then, the projects in `folders` choose their tests themselves."""
    changed = {file: tests for file in own if (tests := sides.changed_tests(file))}
    defined = [test for tests in changed.values() for test in tests]
    attempts = [
        (list(changed), True),
        (own, False),
        ([*own, *users] if users else [], False),
        (folders, False),
    ]
    found = None
    for files, alone in (attempt for attempt in attempts if attempt[0]):
        if files is folders and own and found and found.after.named("passed", "failed"):
            break
        attempt = await _attempt(sides, files, alone, defined, found.batch_seconds if found else None)
        is_capped = attempt.before.ended_by or attempt.after.ended_by or attempt.after.seconds > SLOW_SECONDS
        if not found or not attempt.doubt:
            found = attempt
        if is_capped or not attempt.doubt or (attempt.fixed and not alone):
            break
    assert found
    if found.doubt:
        return found
    found = await _repeated(sides, found)
    if found.doubt and found.before.ended_by:
        latest = await sides.run(Side.TESTS, found.files, alone=found.alone)
        if not latest.ended_by:  # they were slow and not hung, and this run says which of them fail
            return await reproduce(sides, own, users, folders)
    return found


async def _attempt(
    sides: Sides, files: list[str], alone: bool, defined: list[Definition], seconds: float | None
) -> Reproduction:
    after = await sides.run(Side.BOTH, files, alone=alone, seconds=seconds)
    found = Reproduction(files, alone, TestRun(), after)
    if after.ended_by:
        return found.doubted(f"With the change, the tests reached the cap on {after.ended_by}.", after)

    def is_defined(name: str) -> bool:
        return any(test.is_called(name) for test in defined)

    if after.seconds > SLOW_SECONDS and (stuck := list(filter(is_defined, after.failing))):
        return found.doubted(f"The patch's test still fails with the change: {listed(stuck)}.", after)
    found.before = before = await sides.run(Side.TESTS, files, alone=alone, seconds=found.batch_seconds)
    if before.ended_by and not (alone and found.hangs(before)):
        return found.doubted(f"Without the change, the tests reached the cap on {before.ended_by}.", before)
    found.before = before = before.named_as_in(after)
    passing = [name for name in after.named("passed") if name not in after.by_exit_code]
    failed = [name for name in passing if before.tests.get(name) == "failed"]
    could_not_load = before.ended_by or any(name not in after.failing for name in before.named("error"))
    unloaded = [name for name in passing if could_not_load and before.tests.get(name, "error") == "error"]
    still_failing = after.failing
    if still_failing or not all(map(is_defined, failed + unloaded)):
        base = await sides.run_without_new_files(files, seconds=found.batch_seconds)
        base = base.named_as_in(after)
        # A test that the patch does not define counts as the patch's if it is new, or passed before.
        is_whole = not base.ended_by and not base.named("error")
        failed = [
            name
            for name in failed
            if is_defined(name)
            or base.tests.get(name) == "passed"
            or (not base.ended_by and name not in base.failing)
        ]
        unloaded = [
            name
            for name in unloaded
            if is_defined(name) or name in sides.sources or (is_whole and name not in base.tests)
        ]
        still_failing = [name for name in still_failing if name not in base.failing]
    found.fixed = failed + unloaded
    is_script = any(name in sides.sources for name in found.fixed)  # of assertions, which fails as a whole
    shows_wrong_result = ASSERTED.search(before.output) or not (is_script or ABSENT.search(before.output))
    found.weak = not ((failed or is_script) and shows_wrong_result)
    if after.by_exit_code and not after.tests.keys() - after.by_exit_code:
        return found.doubted(
            "The test command gives only an exit code, which cannot tell a failed test from a failed build."
            " Name its runner, or have it write JUnit XML or TAP.",
            after,
        )
    if not passing and not after.named("failed"):
        return found.doubted(
            "No test of the patch ran: it was skipped, not found, or could not be loaded.", after
        )
    if still_failing := still_failing or ([] if found.fixed else list(filter(is_defined, after.failing))):
        if all(before.tests.get(name) == "passed" for name in still_failing):
            return found.doubted(f"These tests fail with the change: {listed(still_failing)}.", after)
        return found.doubted(f"The patch's test still fails with the change: {listed(still_failing)}.", after)
    if not found.fixed:
        return found.doubted(
            "No test shows the bug: the patch's tests pass without its code as well.", before
        )
    return found


async def _repeated(sides: Sides, found: Reproduction) -> Reproduction:
    """Runs more rounds where the change may use randomness, or changes only comments."""
    is_wary = (
        any(CHANCE.search(change.added) for change in sides.tests)
        or any(RANDOM.search(sides.sources[change.path][1].decode(errors="replace")) for change in sides.code)
        or all(map(sides.only_rewords, sides.code))
    )
    rounds, seconds = (WARY_ROUNDS, WARY_SECONDS) if is_wary else (ROUNDS, ROUND_SECONDS)
    # Quick runs go two at a time. Never two sides, which would share a compiler's output.
    at_once = 2 if 4 * found.before.seconds < seconds else 1
    order = [Side.BOTH, Side.TESTS]
    for done in range(1, rounds, at_once):
        order.reverse()  # or a test that passes every other time would look like a proof
        # The later rounds look for a test that fails now and then with the change.
        for side in order if done < ROUNDS else [Side.BOTH]:
            cap = found.repeat_seconds if side is Side.TESTS else None
            again = partial(sides.run, side, found.files, alone=found.alone, seconds=cap, again=True)
            runs = await asyncio.gather(*(again() for _ in range(min(at_once, rounds - done))))
            for run in runs:
                if doubt := _unsteady(found, side, run):
                    found.fixed = []
                    return found.doubted(doubt, run)
                seconds -= run.seconds
        if seconds <= 0:
            break
    return found


def _unsteady(found: Reproduction, side: Side, run: TestRun) -> str | None:
    if run.ended_by and not (side is Side.TESTS and found.before.ended_by):
        return f"Run again, the tests reached the cap on {run.ended_by}."
    statuses = run.named_as_in(found.after).tests
    flaky = [name for name in found.fixed if (statuses.get(name) == "passed") != (side is Side.BOTH)]
    what = "failed with" if side is Side.BOTH else "passed without"
    return f"A test is flaky. Run again, it {what} the change: {listed(flaky)}." if flaky else None
