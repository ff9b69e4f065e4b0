"""Gives a step or a revision its fixer, on a fresh checkout that holds the work stored so far."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import select

from turnout.core.errors import Invalid, NotConfigured, Unavailable
from turnout.core.redaction import redact
from turnout.testbed import Bench, RegistryToken
from turnout.triage.attempt import Attempt
from turnout.triage.fixer.conversation import Ask, Model
from turnout.triage.fixer.fixer import Fixer
from turnout.triage.fixer.progress import Progress
from turnout.triage.fixer.prompt import Bug
from turnout.triage.fixer.work import Work
from turnout.triage.fixer.working_copy import WorkingCopy
from turnout.triage.records import Step
from turnout.triage.stages import Analyzed
from turnout.triage.tables import Run
from turnout.triage.testbeds import Untestable

HISTORY_COMMITS = 500
INSTALL_TRIES = 2


@asynccontextmanager
async def fixer_for(attempt: Attempt, step: Step, analyzed: Analyzed) -> AsyncIterator[Fixer]:
    run, progress = attempt.run, attempt.run.progress or Progress()

    async def save() -> None:
        is_blind = progress.blind or not fixer.model.abilities.sees_images
        if is_blind and run.ticket and run.ticket.screenshots:
            await attempt.save(ticket=fixer.bug.ticket.without_screenshots())
        await attempt.save(progress=progress)

    ask, tries = partial(attempt.models.complete, attempt.account), run.record_of(step).tries
    async with fixer_at(attempt, analyzed, progress, ask, save, tries=tries) as fixer:
        yield fixer


@asynccontextmanager
async def fixer_at(
    attempt: Attempt,
    analyzed: Analyzed,
    progress: Progress,
    ask: Ask,
    save: Callable[[], Awaitable[None]],
    *,
    tries: int,
) -> AsyncIterator[Fixer]:
    """`tries` counts this one."""
    run, settings, remote = attempt.run, attempt.settings, await attempt.remote()
    if "max_prompt_chars" in settings.model_fields_set:  # else the model's own context gives the room
        progress.max_chars = min(progress.max_chars or settings.max_prompt_chars, settings.max_prompt_chars)
    model = Model(
        ask,
        await attempt.models.abilities(run.workspace_id, "fix"),
        settings.max_fix_steps,
        settings.max_fix_seconds,
    )
    token = await attempt.repositories.registry_token(run.workspace_id, run.repository_id)
    held = [*await attempt.held_secrets(), *([token.token] if token else [])]
    bug = await _bug(attempt, analyzed)
    async with AsyncExitStack() as stack:
        depth = HISTORY_COMMITS if run.options.run_tests else 1
        checkout = await stack.enter_async_context(remote.checkout(analyzed.base_commit, depth=depth))
        bench = await _bench(attempt, tries, checkout.path, remote.url, token, stack)
        copy = WorkingCopy(checkout, run.options.protected_paths, held)
        await copy.start(progress.patch, lent=bench.lent if isinstance(bench, Bench) else ())
        index_cache = settings.cache_for("index", run.workspace_id, remote.url)
        yield Fixer(model, bug, Work(progress, copy, bench, index_cache, held), save)


async def _bug(attempt: Attempt, analyzed: Analyzed) -> Bug:
    run, ticket = attempt.run, analyzed.ticket
    async with attempt.db.read() as session:
        screenshots = ticket.screenshots and await session.scalar(
            select(Run.screenshots).filter_by(id=run.id)
        )
    return Bug(
        ticket, screenshots or (), analyzed.excerpts or [], analyzed.conventions.agents, run.hint or ""
    )


async def _bench(
    attempt: Attempt, tries: int, root: Path, url: str, token: RegistryToken | None, stack: AsyncExitStack
) -> Bench | Untestable:
    """Installs at the base commit, before anything that the model wrote is on disk."""
    cache = attempt.settings.cache_for("installs", attempt.run.workspace_id, url)
    try:
        bench = await stack.enter_async_context(
            attempt.testbeds.bench(root, attempt.run.options, cache=cache, token=token)
        )
    except (NotConfigured, Invalid) as error:
        return Untestable(redact(str(error)))
    if isinstance(bench.error, Unavailable) and tries < INSTALL_TRIES:
        raise bench.error
    return bench
