"""Runs a patch's tests without and with its code, and says what that shows. No model has a say in it."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from turnout.code.git import Checkout, Remote
from turnout.code.staging import Staging
from turnout.core.errors import Invalid
from turnout.core.redaction import redact_code
from turnout.sandbox.process import shorten
from turnout.testbed.bench import Bench
from turnout.testbed.related import is_test_file, related_tests
from turnout.testbed.results import TestRun, compare
from turnout.testbed.weakening import changed_paths, weakened_tests

KEPT_OUTPUT_BYTES = 6000
MAX_NAMES = 50


class Proof(BaseModel):
    """What the tests showed. Turnout ran them, and no word of it is the model's claim."""

    status: Literal["proven", "unproven", "not_tested"]
    reason: str = Field("", description="Why it is not proven.")
    fixed: list[str] = Field([], description="New tests that fail without the change and pass with it.")
    broken: list[str] = []
    already_failing: list[str] = []
    weakened: list[str] = Field([], description="Where the patch deletes, skips or weakens existing tests.")
    before: str = Field("", description="Test output with the new tests, and without the fix.")
    after: str = ""

    @property
    def summary(self) -> str:
        if self.status == "proven":
            return "Proven: a new test fails without this change and passes with it."
        what = (
            "is not tested: it was only checked for syntax" if self.status == "not_tested" else "has no proof"
        )
        return f"Unproven: this change {what}. {self.reason}"


@dataclass(frozen=True)
class Judgement:
    proof: Proof
    objection: str | None  # None if proven; else what to tell the author, with the output that matters


def untested(patch: str, reason: str) -> Proof:
    return Proof(status="not_tested", reason=redact_code(reason), weakened=_names(weakened_tests(patch)))


async def prove(bench: Bench, patch: str) -> Judgement:
    """A test must fail in two runs without the patch's code, and pass in two with it."""
    async with Remote(str(bench.root)).checkout(bench.base) as checkout:
        return await _judge(replace(bench, root=checkout.path), checkout, patch)


async def _judge(bench: Bench, checkout: Checkout, patch: str) -> Judgement:
    async def run(change: str, files: list[str]) -> TestRun:
        await checkout.reset()
        await checkout.apply(change)
        return await bench.run([path for path in files if (bench.root / path).exists()])

    await (staging := Staging(checkout)).start(patch, ignored=())
    changed = changed_paths(patch)
    tests = await staging.patch(without=[path for path in changed if not is_test_file(path)])
    related = await asyncio.to_thread(related_tests, bench.root, changed)
    files = [path for path in related if _covers(bench, path)]
    own = [path for path in files if path in changed]
    first, base = await run(tests, own), await run("", files)
    before, after = await run(tests, files), await run(patch, files)
    again = await run(patch, own)
    seen = compare(before, after, base=base)
    new = [name for name in first.named("failed") if before.tests.get(name) == "failed"]
    new = [name for name in new if name not in seen.already_failing]
    fixed = [name for name in new if name in seen.fixed and again.tests.get(name) == "passed"]
    doubt = None
    if cap := next((each.ended_by for each in (first, base, before, after) if each.ended_by), None):
        doubt = f"The tests reached the cap on {cap}."
    elif not new:
        doubt = "No test of the patch fails without its code."
    elif fixed != new:
        doubt = f"The new test still fails: {next(name for name in new if name not in fixed)}."
    elif seen.broken:
        doubt = f"These tests fail with the change: {', '.join(seen.broken[:5])}."
    elif set(new) <= set(first.by_exit_code):
        doubt = "The test command gives only an exit code."
    proof = Proof(
        status="unproven" if doubt else "proven",
        reason=redact_code(doubt or ""),
        fixed=_names(fixed),
        broken=_names(seen.broken),
        already_failing=_names(seen.already_failing),
        weakened=_names(weakened_tests(patch)),
        before=shorten(redact_code(before.output), KEPT_OUTPUT_BYTES),
        after=shorten(redact_code(after.output), KEPT_OUTPUT_BYTES),
    )
    return Judgement(proof, f"{proof.reason}\n\n{proof.after}" if doubt else None)


def _covers(bench: Bench, path: str) -> bool:
    try:
        bench.owner(path)
    except Invalid:
        return False
    return True


def _names(names: list[str]) -> list[str]:
    return [redact_code(name)[:300] for name in names[:MAX_NAMES]]
