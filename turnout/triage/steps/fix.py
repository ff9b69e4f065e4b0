from itertools import count

from turnout.code.git import Remote
from turnout.core import markdown
from turnout.triage.attempt import Attempt, stored
from turnout.triage.endings import Declined
from turnout.triage.pull_text import subject_of
from turnout.triage.records import Step
from turnout.triage.steps.fixer_setup import fixer_for


async def push_fix(attempt: Attempt) -> str:
    run = attempt.run
    if run.adopted_attempt:
        return f"Kept {run.branch}"
    remote = await attempt.remote()
    if run.branch and await _landed_before(attempt, remote, run.branch):
        return f"Pushed {run.branch}, {_standing(attempt)}"
    if run.patch is None:
        await _write_patch(attempt)
    if (proof := stored(run.proof)).status != "proven" and attempt.options.unproven == "plan_only":
        raise Declined("unproven", proof.reason)
    if run.mode == "dry_run":
        return f"Made the change, {_standing(attempt)}; a dry run pushes nothing"
    async with remote.checkout(stored(run.base_commit), files=False) as checkout:
        # The same commit on every try and every host, which is how it is known for ours.
        head_commit = await checkout.commit(stored(run.patch), _commit_message(attempt), at=run.created_at)
        branch = run.branch or await _free_branch_name(remote, stored(run.ticket).key)
        await attempt.save(branch=branch, head_commit=head_commit)
        await attempt.write(lambda: checkout.push(branch))
    return f"Pushed {branch}, {_standing(attempt)}"


def _standing(attempt: Attempt) -> str:
    return stored(attempt.run.proof).status.replace("_", " ")


async def _landed_before(attempt: Attempt, remote: Remote, branch: str) -> bool:
    """An earlier try may have pushed and lost the reply. A branch at another commit is a person's."""
    head = await remote.head_of(branch)
    if head not in (None, attempt.run.head_commit):
        await attempt.save(branch=None)
    return head == attempt.run.head_commit


async def _write_patch(attempt: Attempt) -> None:
    async with fixer_for(attempt, Step.FIX) as fixer:
        if (reason := fixer.work.why_untested) and attempt.options.unproven == "plan_only":
            raise Declined("unproven", reason)
        await fixer.fix(stored(attempt.run.plan))
    progress = fixer.work.progress
    await attempt.save(patch=progress.patch, submission=progress.submission, proof=progress.proof)


async def _free_branch_name(remote: Remote, key: str) -> str:
    """A branch that is there already is somebody's work, even if an earlier attempt made it."""
    taken = await remote.branches("fix")
    name = f"fix-{key}" if "fix" in taken else f"fix/{key}"  # git cannot have both fix and fix/...
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in taken)


def _commit_message(attempt: Attempt) -> str:
    run = attempt.run
    skip_ci = " [skip ci]" if attempt.options.skip_ci else ""
    why = markdown.defuse(run.submission.summary if run.submission else stored(run.plan).cause)
    return f"{subject_of(run)}{skip_ci}\n\n{why}\n\nTurnout-Run: {run.marker}"
