"""The tools with which the model ends a step: with a plan, with a change, or with neither."""

import asyncio
import hashlib
from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from turnout.code.files import read_source
from turnout.code.guard import why_off_limits
from turnout.code.staging import ChangedFile
from turnout.code.syntax import new_syntax_error
from turnout.core.errors import Invalid
from turnout.core.redaction import redact_code
from turnout.core.storable import storable
from turnout.core.text_files import to_text
from turnout.testbed import Bench
from turnout.testbed.proof import Judgement, prove, untested
from turnout.triage.fixer.conversation import tool
from turnout.triage.fixer.progress import Decline, DeclineKind
from turnout.triage.fixer.scratch import scratch_files
from turnout.triage.fixer.work import Work
from turnout.triage.records import Plan, Submission

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8000)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
# Models that are not held to the schema send one item as it is.
Lines = Annotated[
    list[Line],
    Field(max_length=200),
    BeforeValidator(lambda given: given.splitlines() if isinstance(given, str) else given),
]

IF_UNPROVEN = (
    "If it cannot be mended, say why in the summary and submit the same diff: it is then marked as unproven."
)


class Proposal(BaseModel):
    cause: Words = Field(description="Why the bug happens, in a few sentences.")
    change: Words = Field(description="What you will change, in words.")
    files: Lines = Field(description="The paths that you will change, tests included.")


class Description(BaseModel):
    title: Line = Field(description="What the change does, in one short imperative line.")
    summary: Words = Field(
        description="For the reviewer, in plain text: the cause, what the diff changes, and where and why "
        "that differs from your plan."
    )


class Refusal(BaseModel):
    kind: DeclineKind
    reason: Words = Field(description="What you found, for whoever reported the bug.")
    questions: Lines = Field([], description="For needs_information: what to ask the reporter.")


@tool
async def plan(work: Work, args: Proposal) -> str:
    """Give your plan, once you know the cause. It is posted on the ticket, and the fix comes next."""
    progress, copy = work.progress, work.copy
    files = [masked(work, each).removeprefix("./") for each in args.files]
    progress.plan = Plan(cause=masked(work, args.cause), change=masked(work, args.change), files=files)
    thrown_away = " What you changed before it has been thrown away." if progress.patch else ""
    progress.patch, progress.reverted = "", {}
    warnings = [
        f"\nYou cannot change {path}. It is {reason}."
        for path in files
        if (reason := why_off_limits(copy.root, path, copy.protected))
    ]
    return f"The plan is accepted.{thrown_away} Now make the change, and submit it.{''.join(warnings)}"


@tool
async def submit(work: Work, args: Description) -> str:
    """Hand in the working copy's change. It is checked on a fresh checkout, and objections come back to you.
    The title and the summary become the pull request's, so they describe the whole of the final diff."""
    return await hand_in(work, args)


async def hand_in(
    work: Work,
    args: Description,
    *,
    kept: Collection[str] = (),
    needs_no_proof: str | None = None,
    if_unproven: str = IF_UNPROVEN,
) -> str:
    """`kept` are paths that are no scratch files, and `needs_no_proof` a patch that is there already."""
    progress, staging = work.progress, work.copy.staging
    title, summary = " ".join(masked(work, args.title).split()), masked(work, args.summary)
    named = " ".join([title, summary, *(progress.plan.files if progress.plan else [])])
    changed = await staging.files()
    scratch = [each for each in scratch_files(changed, progress.patch, named) if each not in kept]
    files = [each for each in changed if each.path not in scratch]
    left_out = f" These were left out as scratch files: {', '.join(scratch)}." if scratch else ""
    if not files:
        raise Invalid(f"Nothing has been changed. Make the change, or decline.{left_out}")
    patch = await staging.patch(without=scratch)
    fingerprint = hashlib.sha256(patch.encode()).hexdigest()
    if patch != needs_no_proof and fingerprint != progress.judged:
        judgement = await _judge(work, patch, files)
        progress.proof, progress.judged = judgement.proof, fingerprint
        if judgement.objection:
            keep = " Name in the summary any that belongs to the change." if scratch else ""
            again = f"Mend that, and submit again.{left_out}{keep} {if_unproven}"
            return f"Not accepted. {judgement.objection}\n\n{again}"
    progress.patch = patch
    refused = {path: why for path, why in progress.reverted.items() if all(path != e.path for e in files)}
    progress.submission = Submission(
        title=title, summary=summary, files=files, refused=refused, left_out=scratch
    )
    return f"Accepted.{left_out}"


@tool
async def decline(work: Work, args: Refusal) -> str:
    """End without a change: the ticket does not say enough (needs_information), the code does not have this
    bug (not_reproducible), no change that you may make would help (not_a_code_change), or you found no fix
    that works (unproven)."""
    questions = [masked(work, each) for each in args.questions]
    work.progress.decline = Decline(kind=args.kind, reason=masked(work, args.reason), questions=questions)
    return "The work has ended without a change."


async def _judge(work: Work, patch: str, files: Sequence[ChangedFile]) -> Judgement:
    if isinstance(work.bench, Bench) and not work.why_untested:
        return await prove(work.bench, patch)
    error = await _syntax_error(work, files)
    reason = " ".join(filter(None, [work.why_untested, error and masked(work, error)]))
    return Judgement(proof=untested(patch, reason), objection=error)


async def _syntax_error(work: Work, files: Sequence[ChangedFile]) -> str | None:
    for file in files:
        before = await work.copy.staging.at_base(file.was or file.path)
        after = to_text(read_source(work.copy.root / file.path))
        old = None if before is None else to_text(before)
        if after and (error := await asyncio.to_thread(new_syntax_error, file.path, old, after)):
            return error
    return None


def masked(work: Work, text: str) -> str:
    return redact_code(storable(text), work.held)
