from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from turnout.sandbox import Cap

# "failed" is a test that ran and failed. "error" is one that could not be collected, compiled or set up.
Status = Literal["passed", "failed", "error", "skipped"]
Outcome = Literal["passed", "failed", "error", "no_tests", "capped"]
WORST_LAST: tuple[Status, ...] = ("skipped", "passed", "failed", "error")


class TestRun(BaseModel):
    __test__ = False  # not one of pytest's classes

    tests: dict[str, Status] = {}
    by_exit_code: list[str] = []  # the entries of `tests` that stand for a whole command
    output: str = ""
    ended_by: Cap | None = None

    @property
    def outcome(self) -> Outcome:
        if self.ended_by:
            return "capped"
        worst: Status = max(self.tests.values(), key=WORST_LAST.index, default="skipped")
        return "no_tests" if worst == "skipped" else worst

    def named(self, *statuses: Status) -> list[str]:
        return [name for name, status in self.tests.items() if status in statuses]


class Comparison(BaseModel):
    fixed: list[str]  # ran and failed before, and pass now
    broken: list[str]  # newly fail, or passed before and no longer run
    already_failing: list[str]


def compare(before: TestRun, after: TestRun, *, base: TestRun | None = None) -> Comparison:
    """Compare two runs of the same test files, without and with a change.

    `base` is a run from before new tests were written. With it, a new test that still fails is broken.
    """
    failed_before = set((base or before).named("failed", "error"))
    failing = after.named("failed", "error")
    fixed = [name for name in before.named("failed") if after.tests.get(name) == "passed"]
    gone = [name for name in before.named("passed") if after.tests.get(name, "skipped") == "skipped"]
    broken = [name for name in failing if name not in failed_before] + gone
    return Comparison(
        fixed=fixed,
        broken=broken,
        already_failing=[name for name in failing if name in failed_before],
    )


def by_name(results: Iterable[tuple[str, Status]]) -> dict[str, Status]:
    """Tests that share a name count as the worst of them."""
    tests: dict[str, Status] = {}
    for name, status in results:
        tests[name] = max(status, tests.get(name, status), key=WORST_LAST.index)
    return tests
