import re
from collections import defaultdict
from collections.abc import Callable, Iterable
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
    crashed: bool = False  # a command failed as a whole, so some of its tests may not have run
    seconds: float = 0

    @property
    def outcome(self) -> Outcome:
        if self.ended_by:
            return "capped"
        worst: Status = max(self.tests.values(), key=WORST_LAST.index, default="skipped")
        return "no_tests" if worst == "skipped" else worst

    def named(self, *statuses: Status) -> list[str]:
        return [name for name, status in self.tests.items() if status in statuses]

    @property
    def failing(self) -> list[str]:
        return self.named("failed", "error")

    def named_as_in(self, other: "TestRun") -> "TestRun":
        """This run, with the other's name for each test whose name holds a time or something random."""
        renamed: dict[str, str] = {}
        for kind in (_without_numbers, _without_last_word):
            taken = {*self.tests, *renamed.values()}
            mine = _grouped(
                (name for name in self.tests if name not in other.tests and name not in renamed), kind
            )
            theirs = _grouped((name for name in other.tests if name not in taken), kind)
            for key, names in mine.items():
                if key and len(names) == len(theirs[key]):
                    renamed.update(zip(names, theirs[key], strict=True))
        tests = {renamed.get(name, name): status for name, status in self.tests.items()}
        return self.model_copy(update={"tests": tests})


def by_name(results: Iterable[tuple[str, Status]]) -> dict[str, Status]:
    """Tests that share a name count as the worst of them."""
    tests: dict[str, Status] = {}
    for name, status in results:
        tests[name] = max(status, tests.get(name, status), key=WORST_LAST.index)
    return tests


def listed(names: list[str]) -> str:
    return ", ".join(name[:200] for name in names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")


def _without_numbers(name: str) -> str:
    return re.sub(r"\b(\w*\d\w*|[a-f]{4,})\b", "#", name)


def _without_last_word(name: str) -> str:
    """Or without its parameters. Nothing, if too little of its own name is left to know it by."""
    if "[" in name:
        return name.partition("[")[0]
    return name.rpartition(" ")[0] if " " in name.rpartition("::")[2] and "::" in name else ""


def _grouped(names: Iterable[str], kind: Callable[[str], str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[kind(name)].append(name)
    return groups
