from contextlib import AsyncExitStack
from itertools import count

from turnout.code.git import Checkout, Remote
from turnout.core import markdown
from turnout.core.errors import TurnoutError, Unavailable
from turnout.core.redaction import redact
from turnout.testbed import Bench
from turnout.triage.attempt import Attempt, stored
from turnout.triage.endings import Declined
from turnout.triage.fixing.loop import FixLoop
from turnout.triage.fixing.progress import Progress
from turnout.triage.fixing.workshop import Workshop
from turnout.triage.pull_text import subject_of
from turnout.triage.records import Step
from turnout.triage.testbeds import Untestable

INSTALL_TRIES = 2


async def push_fix(attempt: Attempt) -> str:
    run = attempt.run
    if run.adopted_attempt:
        return f"Kept {run.branch}"
    remote = await attempt.remote()
    if run.branch and await _landed_before(attempt, remote, run.branch):
        return f"Pushed {run.branch}, {_standing(attempt)}"
    async with remote.checkout(stored(run.base_commit)) as checkout:
        if run.patch is None:
            await _write_patch(attempt, checkout, remote.url)
        else:
            await checkout.apply(run.patch)
        if (proof := stored(run.proof)).status != "proven" and attempt.options.unproven == "plan_only":
            raise Declined("unproven", proof.reason)
        if run.mode == "dry_run":
            return f"Made the change, {_standing(attempt)}; a dry run pushes nothing"
        # The same commit on every try and every host, which is how it is known for ours.
        head_commit = await checkout.commit(_commit_message(attempt), at=run.created_at)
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


async def _write_patch(attempt: Attempt, checkout: Checkout, url: str) -> None:
    run = attempt.run
    run.progress = progress = run.progress or Progress(phase="test")
    index_cache = attempt.settings.cache_for("index", run.workspace_id, url)
    workshop = Workshop(
        checkout,
        progress,
        index_cache=index_cache,
        protected=attempt.options.protected_paths,
        planned=[each.path for each in stored(run.excerpts) if each.path in stored(run.plan).files],
    )
    async with AsyncExitStack() as stack:
        bench = await _bench(attempt, checkout, url, stack)
        if isinstance(bench, Untestable) and attempt.options.unproven == "plan_only":
            raise Declined("unproven", bench.reason)
        proof = await FixLoop(attempt, workshop, bench).run()
    await workshop.lay_out()
    await attempt.save(progress=progress, patch=progress.patch, proof=proof)


async def _bench(attempt: Attempt, checkout: Checkout, url: str, stack: AsyncExitStack) -> Bench | Untestable:
    """Installs at the base commit, before anything that the model wrote is on disk."""
    run = attempt.run
    cache = attempt.settings.cache_for("installs", run.workspace_id, url)
    try:
        token = await attempt.repositories.registry_token(run.workspace_id, run.repository_id)
        bench = await stack.enter_async_context(
            attempt.testbeds.bench(checkout.path, attempt.options, cache=cache, token=token)
        )
        if bench.error:
            raise bench.error
        return bench
    except TurnoutError as error:
        if isinstance(error, Unavailable) and run.record_of(Step.FIX).tries < INSTALL_TRIES:
            raise
        return Untestable(redact(str(error)).partition("\n")[0])


async def _free_branch_name(remote: Remote, key: str) -> str:
    """A branch that is there already is somebody's work, even if an earlier attempt made it."""
    taken = await remote.branches("fix")
    name = f"fix-{key}" if "fix" in taken else f"fix/{key}"  # git cannot have both fix and fix/...
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in taken)


def _commit_message(attempt: Attempt) -> str:
    run = attempt.run
    skip_ci = " [skip ci]" if attempt.options.skip_ci else ""
    cause = markdown.defuse(stored(run.plan).cause)
    return f"{subject_of(run)}{skip_ci}\n\n{cause}\n\nTurnout-Run: {run.marker}"
