import asyncio
from itertools import count

from turnout.clients import markdown
from turnout.clients.git import Checkout, Remote
from turnout.code.edits import apply_edits
from turnout.triage.asking import ask_until_usable
from turnout.triage.attempt import Attempt, stored
from turnout.triage.prompts import fixing_prompt
from turnout.triage.pull_text import pull_title


async def push_fix(attempt: Attempt) -> str:
    run = attempt.run
    if run.adopted_attempt:
        return f"Kept {run.branch}"
    remote = await attempt.remote()
    if run.branch and await _landed_before(attempt, remote, run.branch):
        return f"Pushed {run.branch}"
    async with remote.checkout(stored(run.base_commit)) as checkout:
        if run.patch is None:
            await attempt.save(patch=await _write_patch(attempt, checkout))
        else:
            await checkout.apply(run.patch)
        if run.mode == "dry_run":
            return "Made the change; a dry run pushes nothing"
        # The same commit on every try and every host, which is how it is known for ours.
        head_commit = await checkout.commit(_commit_message(attempt), at=run.created_at)
        branch = run.branch or await _free_branch_name(remote, stored(run.ticket).key)
        await attempt.save(branch=branch, head_commit=head_commit)
        await attempt.write(lambda: checkout.push(branch))
    return f"Pushed {branch}"


async def _landed_before(attempt: Attempt, remote: Remote, branch: str) -> bool:
    """An earlier try may have pushed and lost the reply. A branch at another commit is a person's."""
    head = await remote.head_of(branch)
    if head not in (None, attempt.run.head_commit):
        await attempt.save(branch=None)
    return head == attempt.run.head_commit


async def _write_patch(attempt: Attempt, checkout: Checkout) -> str:
    run, plan = attempt.run, stored(attempt.run.plan)
    excerpts = sorted(stored(run.excerpts), key=lambda each: each.path not in plan.files)

    async def apply(reply: str) -> str:
        protected = attempt.options.protected_paths
        await asyncio.to_thread(apply_edits, checkout.path, reply, protected=protected)
        return await checkout.diff()

    prompt = fixing_prompt(attempt.settings, stored(run.ticket), excerpts, plan)
    return await ask_until_usable(attempt, "edit", prompt, apply)


async def _free_branch_name(remote: Remote, key: str) -> str:
    """A branch that is there already is somebody's work, even if an earlier attempt made it."""
    name = f"fix/{key}"
    taken = await remote.branches(name)
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in taken)


def _commit_message(attempt: Attempt) -> str:
    run = attempt.run
    skip_ci = " [skip ci]" if attempt.options.skip_ci else ""
    cause = markdown.defuse(stored(run.plan).cause)
    return f"{pull_title(run)}{skip_ci}\n\n{cause}\n\nTurnout-Run: {run.marker}"
