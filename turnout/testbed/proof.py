"""Runs a patch's tests without and with its code, and says what that shows. No model is involved."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from turnout.core.errors import Invalid, TurnoutError
from turnout.core.redaction import redact_code
from turnout.core.storable import storable
from turnout.sandbox.process import shorten
from turnout.testbed import patches
from turnout.testbed.bench import Bench
from turnout.testbed.definitions import tests_in
from turnout.testbed.regressions import Regressions
from turnout.testbed.related import all_tests, is_runnable, is_test_name, related_tests
from turnout.testbed.reproduction import reproduce
from turnout.testbed.runners import runner_of, takes_files
from turnout.testbed.sides import Run, Side, Sides
from turnout.testbed.tree import not_covered, owner
from turnout.testbed.weakening import weakened_tests

KEPT_OUTPUT_BYTES = 6000
MAX_NAMES = 50
MAX_USERS = 30  # of changed test data, among which a failing test is looked for


class Proof(BaseModel):
    """What the tests showed. Turnout ran them itself: nothing here comes from the model."""

    status: Literal["proven", "unproven", "not_tested"]
    reason: str = Field("", description="Why it is not proven.")
    fixed: list[str] = Field(
        [], description="The patch's tests that fail without the change and pass with it."
    )
    broken: list[str] = []
    already_failing: list[str] = []
    weakened: list[str] = Field([], description="Where the patch deletes, skips or weakens existing tests.")
    before: str = Field("", description="Test output with the new tests, and without the fix.")
    after: str = ""
    weak: bool = Field(
        False,
        description="Without the change the tests could not load or end, so none showed a wrong result.",
    )
    left_out: list[str] = Field([], description="The related test files that there was no time to run.")
    notes: list[str] = []
    output: str = Field("", description="The output of the install or the run that the reason refers to.")

    @property
    def summary(self) -> str:
        if self.status == "proven" and self.weak:
            return "Proven, but weakly: a test cannot load or run without this change, and passes with it."
        if self.status == "proven":
            return "Proven: a test fails without this change and passes with it."
        what = "is not tested" if self.status == "not_tested" else "has no proof"
        return f"Unproven: this change {what}. {self.reason}"


@dataclass(frozen=True)
class Judgement:
    proof: Proof
    objection: str | None  # None if proven; else what to tell the author, with the output that matters
    runs: Sequence[Run] = ()


def untested(patch: str, reason: str) -> Proof:
    """Any lines of `reason` after its first are output."""
    cause, _, output = reason.partition("\n")
    return Proof(
        status="not_tested", reason=_kept(cause), output=_kept(output), weakened=_names(weakened_tests(patch))
    )


def check_patch(patch: str) -> None:
    """Refuses what is no patch to this checkout, before anything is installed for it."""
    if not (changes := patches.changes_of(patch)):
        raise Invalid("The patch changes no file. It must be a diff, as `git diff` writes it.")
    patches.check_paths(changes)


async def prove(bench: Bench, patch: str) -> Judgement:
    """Judge a `git diff` against the bench's base commit, on fresh trees."""
    runs: Sequence[Run] = ()
    try:
        check_patch(patch)
        if bench.error:
            raise bench.error
        async with Sides.of(bench, patch) as sides:
            proof, runs = await _judge(bench, sides, weakened_tests(patch, sides.sources)), sides.runs
    except TurnoutError as error:
        proof = untested(patch, str(error))
    objection = None if proof.status == "proven" else f"{proof.reason}\n\n{proof.output}".strip()
    return Judgement(proof, objection, runs)


async def _judge(bench: Bench, sides: Sides, weakened: list[str]) -> Proof:
    proof = Proof(status="unproven", weakened=_names(weakened), notes=_names(bench.notes))
    own, users, related, others = await _test_files(bench, sides)
    changed = (owner(bench.projects, each.path) for each in sides.tests)
    folders = sorted(
        {each.path for each in changed if each and runner_of(each) and not bench.problem_of(each)}
    )
    if reason := _lack(bench, sides, own + users + folders):
        return proof.model_copy(update={"reason": _kept(reason)})
    found = await reproduce(sides, own, users, folders)
    seen = Regressions(sides, found)
    if found.fixed:
        base = (await sides.tree(Side.BASE)).path
        gone = [each.old for each in sides.tests if each.old != each.new and is_runnable(base, each.old)]
        gone = [file for file in gone if owner(bench.projects, file)]
        await seen.look(own + gone, related, others, edits_tests=bool(weakened) or _edits_tests(sides))
        await seen.look_at_all(folders)
    doubt = found.doubt or seen.doubt
    notes = {
        f"Test files left out for lack of time: {len(seen.left_out)}.": seen.left_out,
        **{f"Failed once with the change, and then passed: {name}": [name] for name in seen.flaky},
    }
    return Proof(
        status="unproven" if doubt else "proven",
        reason=_kept(doubt or ""),
        fixed=_names(found.fixed),
        broken=_names(seen.broken),
        already_failing=_names(seen.already_failing),
        weakened=proof.weakened,
        before=_kept(found.before.output),
        after=_kept(found.after.output),
        weak=found.weak and not doubt,
        left_out=_names(seen.left_out),
        notes=_names([*bench.notes, *(note for note, holds in notes.items() if holds)]),
        output=_kept(found.output or seen.output),
    )


async def _test_files(bench: Bench, sides: Sides) -> tuple[list[str], list[str], list[str], list[str]]:
    """The patch's own, the users of the helpers or data that it changes, the related ones, and the rest."""
    root = (await sides.tree(Side.BOTH)).path
    edited = [each for each in sides.tests if not sides.only_rewords(each)]
    own = [
        each.new
        for each in edited
        if each.new and (project := owner(bench.projects, each.new))
        if is_runnable(root, each.new)
        or not takes_files(project)
        or (not runner_of(project) and is_test_name(each.new))
    ]
    support = [each.path for each in edited if each.new and each.new not in own]
    changed = [path for each in (*edited, *sides.code) for path in (each.old, each.new) if path]
    near = await asyncio.to_thread(related_tests, root, changed)
    users = await asyncio.to_thread(related_tests, root, support) if support else []
    touched = [owner(bench.projects, path) for path in (*changed, *near)]
    others = [
        file for file in await asyncio.to_thread(all_tests, root) if owner(bench.projects, file) in touched
    ]
    taken = set(own)

    def usable(files: list[str]) -> list[str]:
        return [
            file
            for file in dict.fromkeys(files)
            if file in bench.files and file not in taken
            if (project := owner(bench.projects, file)) and not bench.problem_of(project)
            # A command that takes no files has run all of its tests already.
            if takes_files(project) or all(owner(bench.projects, each) != project for each in own)
        ]

    users, related = usable([*users, *near] if support else [])[:MAX_USERS], usable(near)
    taken.update(related)
    return own, users, related, usable(others)


def _lack(bench: Bench, sides: Sides, files: list[str]) -> str | None:
    edited = [each for each in sides.tests if each.new and not sides.only_rewords(each)]
    if not edited:
        return "The patch has no tests: it adds or changes none, so nothing shows the bug."
    if not sides.code:
        return "The patch has only tests: it changes no code, so it fixes nothing."
    if not files and not any(owner(bench.projects, each.new) for each in edited):
        return not_covered(bench.projects, edited[0].new)
    return (
        None if files else f"The patch has no tests that can run: none was found in or for {edited[0].new}."
    )


def _edits_tests(sides: Sides) -> bool:
    """Whether the patch may change what an existing test does, as by a line added to it or to a fixture."""
    for change in (each for each in sides.tests if each.old and not sides.only_rewords(each)):
        old, new = (tests_in(change.path, source) for source in sides.sources[change.path])
        if not old or {test.code for test in old} - {test.code for test in new}:
            return True
    return False


def _names(names: list[str]) -> list[str]:
    return [storable(redact_code(name))[:300] for name in list(dict.fromkeys(names))[:MAX_NAMES]]


def _kept(output: str) -> str:
    return shorten(storable(redact_code(output)), KEPT_OUTPUT_BYTES)
