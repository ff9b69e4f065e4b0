import re
from itertools import count

from turnout.code.git import Remote
from turnout.core import markdown
from turnout.core.roles.tracker import TicketGone
from turnout.triage.attempt import Attempt
from turnout.triage.endings import Declined, NotWanted
from turnout.triage.pull_text import subject_of
from turnout.triage.records import Step
from turnout.triage.stages import Fixed, Planned
from turnout.triage.steps.fixer_setup import fixer_for
from turnout.triage.tables import Run


async def push_fix(attempt: Attempt, planned: Planned) -> str:
    run = attempt.run
    if run.adopted_attempt:
        return f"Kept {run.branch}"
    if run.patch is None:
        if run.approval:
            await _require_still_wanted(attempt)
        await _write_patch(attempt, planned)
    fixed = Fixed.model_validate(run)
    standing = fixed.proof.status.replace("_", " ")
    access = await (await attempt.host()).access()
    remote = Remote.of(access)
    if run.branch and await _landed_before(attempt, remote, run.branch):
        return f"Pushed {run.branch}, {standing}"
    if fixed.proof.status != "proven" and run.options.unproven == "plan_only":
        raise Declined("unproven", fixed.proof.reason)
    if access.read_only:
        return f"Made the change, {standing}, and pushed nothing"
    async with remote.checkout(fixed.base_commit, files=False) as checkout:
        # The same commit on every try and every host, which is how Turnout recognises it.
        head_commit = await checkout.commit(fixed.patch, _commit_message(run, fixed), at=run.created_at)
        branch = run.branch or await _free_branch_name(remote, fixed.ticket.key)
        await attempt.save(branch=branch, head_commit=head_commit)
        await attempt.write(lambda: checkout.push(branch))
    return f"Pushed {branch}, {standing}"


async def _require_still_wanted(attempt: Attempt) -> None:
    """Checks the ticket again, since a plan can wait for days."""
    try:
        issue = await (await attempt.tracker()).issue(attempt.run.issue_key)
    except TicketGone as gone:
        raise NotWanted(str(gone)) from None
    if issue.is_closed and attempt.run.issue_types:  # else a person asked for this one
        raise NotWanted("The ticket was closed while its plan waited")


async def _landed_before(attempt: Attempt, remote: Remote, branch: str) -> bool:
    """An earlier try may have pushed and lost the reply. A branch at another commit is a person's."""
    head = await remote.head_of(branch)
    if head not in (None, attempt.run.head_commit):
        await attempt.save(branch=None)
    return head == attempt.run.head_commit


async def _write_patch(attempt: Attempt, planned: Planned) -> None:
    async with fixer_for(attempt, Step.FIX, planned) as fixer:
        if (reason := fixer.work.why_untested) and attempt.run.options.unproven == "plan_only":
            raise Declined("unproven", reason)
        await fixer.fix(planned.plan)
    progress = fixer.work.progress
    await attempt.save(patch=progress.patch, submission=progress.submission, proof=progress.proof)


async def _free_branch_name(remote: Remote, key: str) -> str:
    """An existing branch is somebody's work, even if an earlier attempt made it."""
    taken, key = await remote.branches("fix"), re.sub(r"[^A-Za-z0-9_-]+", "-", key)
    name = f"fix-{key}" if "fix" in taken else f"fix/{key}"  # git cannot have both fix and fix/...
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in taken)


def _commit_message(run: Run, fixed: Fixed) -> str:
    skip_ci = " [skip ci]" if run.options.skip_ci else ""
    why = markdown.defuse(fixed.submission.summary if fixed.submission else fixed.plan.cause)
    return f"{subject_of(fixed)}{skip_ci}\n\n{why}\n\nTurnout-Run: {run.marker}"
