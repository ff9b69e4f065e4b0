"""Runs the other tests, closest first and within a time budget, to see what a patch breaks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from turnout.testbed.definitions import tests_in
from turnout.testbed.reproduction import Reproduction
from turnout.testbed.results import TestRun, listed
from turnout.testbed.sides import Side, Sides

BATCHES = 3  # the related tests get the time of this many
UNRELATED_SECONDS = 10  # other tests run only while all together have taken less
MAX_BATCH_FILES = 50


@dataclass
class Regressions:
    sides: Sides
    found: Reproduction
    broken: list[str] = field(default_factory=list)
    already_failing: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    doubt: str | None = None
    output: str = ""  # that shows the doubt
    _spent: float = 0
    _file_seconds: float = 1

    async def look(self, own: list[str], related: list[str], others: list[str], *, edits_tests: bool) -> None:
        """`edits_tests` says that the patch does more to the tests than add some, so the old ones run too."""
        cap = self.found.batch_seconds
        if own:
            await self._check(own, cap, is_own=True, with_old_tests=edits_tests)
        changes_support = any(
            each.path not in own and not self.sides.only_rewords(each) for each in self.sides.tests
        )
        for files, budget in ((related, BATCHES * cap), (others, UNRELATED_SECONDS)):
            while files and not self.doubt and (room := min(budget - self._spent, cap / 2)) > 0:
                size = min(MAX_BATCH_FILES, max(1, int(room / self._file_seconds)))
                await self._check(
                    files[:size], min(cap, budget), is_own=False, with_old_tests=changes_support
                )
                files = files[size:]
            self.left_out += [] if self.doubt else files

    async def look_at_all(self, folders: list[str]) -> None:
        """A quick suite also runs as its own command finds it, with doctests and files of any name."""
        if self.doubt or self.left_out or not folders or self._spent > UNRELATED_SECONDS / 2:
            return
        after = await self.sides.run(Side.BOTH, folders, seconds=UNRELATED_SECONDS)
        if after.ended_by or set(after.failing) <= set(self.already_failing):
            return
        base = (await self.sides.run(Side.BASE, folders, seconds=UNRELATED_SECONDS)).named_as_in(after)
        if suspects := [name for name in after.failing if base.tests.get(name) == "passed"]:
            await self._confirm(suspects, folders, UNRELATED_SECONDS, after)

    async def _check(self, files: list[str], cap: float, *, is_own: bool, with_old_tests: bool) -> None:
        after = await self.sides.run(Side.BOTH, files, seconds=cap)
        self._spent += after.seconds
        self._file_seconds = max(after.seconds / len(files), 0.01)
        all_pass = not after.ended_by and set(after.tests.values()) == {"passed"}
        if all_pass and not with_old_tests:
            return
        is_batch = len(files) > 1
        if after.ended_by and is_batch:
            await self._check_each(files, cap, is_own=is_own, with_old_tests=with_old_tests)
            return
        base = await self.sides.run(Side.BASE, files, seconds=cap)
        if after.ended_by and not base.ended_by and 4 * base.seconds > cap:
            after = await self.sides.run(Side.BOTH, files, seconds=4 * base.seconds, again=True)
        if after.ended_by and not base.ended_by:
            self._object(f"With the change, tests reach the cap on {after.ended_by}: {listed(files)}.", after)
        elif (base.ended_by or base.crashed) and is_batch:
            await self._check_each(files, cap, is_own=is_own, with_old_tests=with_old_tests)
        else:
            self.left_out += files if after.ended_by else []
            await self._compare(files, cap, base.named_as_in(after), after, renames=is_own and with_old_tests)
            if with_old_tests and not self.doubt and not base.ended_by:
                await self._check_old_tests(files, cap, base, after)

    async def _check_each(self, files: list[str], cap: float, *, is_own: bool, with_old_tests: bool) -> None:
        """One file that is slow or cannot be loaded must not hide the others."""
        for file in files:
            if self._spent >= BATCHES * self.found.batch_seconds:
                self.left_out.append(file)
            elif not self.doubt:
                await self._check([file], cap / 2, is_own=is_own, with_old_tests=with_old_tests)

    async def _compare(
        self, files: list[str], cap: float, base: TestRun, after: TestRun, *, renames: bool
    ) -> None:
        """With `renames`, a test may be missing because the patch removed it."""
        failing = [name for name in after.failing if name not in base.failing or name in self.found.fixed]
        self.already_failing += (
            files
            if base.crashed and after.crashed
            else [name for name in after.failing if name not in failing]
        )
        if base.ended_by or after.ended_by:  # so some tests did not run
            suspects = [name for name in failing if base.tests.get(name) == "passed"]
        else:
            suspects = failing
            if stopped := [] if renames else _stopped(base, after):
                # A test name that differs between two runs of the base is random.
                base = (await self.sides.run(Side.BASE, files, seconds=cap, again=True)).named_as_in(after)
                suspects += [name for name in stopped if name in base.tests]
        if suspects:
            await self._confirm(suspects, files, cap, after)

    async def _confirm(self, suspects: list[str], files: list[str], cap: float, after: TestRun) -> None:
        again = (await self.sides.run(Side.BOTH, files, seconds=cap, again=True)).named_as_in(after)
        self.broken = [name for name in suspects if again.tests.get(name) != "passed"]
        self.flaky += [name for name in suspects if name not in self.broken]
        if self.broken:
            self._object(f"These tests fail or no longer run with the change: {listed(self.broken)}.", after)
        elif flaky := [name for name in self.flaky if name in self.found.fixed]:
            self._object(f"A test is flaky. Run again, it failed with the change: {listed(flaky)}.", after)

    async def _check_old_tests(self, files: list[str], cap: float, base: TestRun, after: TestRun) -> None:
        """A patch may edit a test that its code breaks only if the edited test fails on the old code."""
        old = (await self.sides.run(Side.CODE, files, seconds=cap)).named_as_in(base)
        stopped = [] if old.ended_by or old.named("error") else _stopped(base, old)
        suspects = [name for name in old.failing if base.tests.get(name) == "passed"] + stopped
        if not suspects:
            return
        before = (await self.sides.run(Side.TESTS, files, seconds=cap)).named_as_in(after)
        turned = [
            name for name in after.named("passed") if before.tests.get(name, "error") in ("failed", "error")
        ]
        again = (await self.sides.run(Side.CODE, files, seconds=cap, again=True)).named_as_in(base)
        self.broken = [
            name
            for name in suspects
            if again.tests.get(name) != "passed" and name not in turned
            if name in after.tests or not self._is_rewritten(name, turned)
            if not (after.tests.get(name) == "passed" and self._is_trimmed(name))
        ]
        if self.broken:
            doubt = "The change breaks these tests, and the patch edits, skips or deletes them to hide that"
            self._object(f"{doubt}: {listed(self.broken)}.", old)

    def _is_trimmed(self, name: str) -> bool:
        """Dropping a few of a test's many examples is often deliberate, so it is only flagged as weakened."""
        for change in self.sides.tests:
            old, new = (tests_in(change.path, source) for source in self.sides.sources[change.path])
            gone = [each for each in old if each.is_called(name) and all(each.code != e.code for e in new)]
            if any(each.only_trims(was) for was in gone for each in new):
                return True
        return False

    def _is_rewritten(self, name: str, turned: Sequence[str]) -> bool:
        """Whether the patch replaces this test with one that fails without the change."""
        for change in self.sides.tests:
            old, new = (tests_in(change.path, source) for source in self.sides.sources[change.path])
            titles = SequenceMatcher(
                None, [each.title for each in old], [each.title for each in new], autojunk=False
            )
            for kind, start, end, new_start, new_end in titles.get_opcodes():
                for index in (index for index in range(start, end) if old[index].is_called(name)):
                    heirs = [old[index]] if kind == "equal" else new[new_start:new_end]
                    if any(heir.is_called(each) for heir in heirs for each in turned):
                        return True
        return False

    def _object(self, doubt: str, run: TestRun) -> None:
        self.doubt, self.output = doubt, run.output


def _stopped(before: TestRun, after: TestRun) -> list[str]:
    """Tests that passed, and are now skipped or missing. The code may well shorten a list of parameters."""
    missing = {name for name in before.named("passed") if name not in after.tests and "[" not in name}
    return [name for name in before.named("passed") if name in missing or after.tests.get(name) == "skipped"]
