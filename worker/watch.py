"""Recovers from lost signals, workflows, replies and processes. It runs even with polling off."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from turnout.core.errors import Unavailable
from turnout.core.scratch import remove_abandoned
from turnout.services import Services

log = structlog.get_logger(__name__)


async def keep_watch(services: Services) -> None:
    """None of these calls a workspace's own services: they start the workflows that do."""
    rounds = (
        services.waking.wake_overdue,
        services.late_writes.start_rechecks,
        services.lost_runs.recover,
        partial(asyncio.to_thread, remove_abandoned),
    )
    await asyncio.gather(*(_repeat(each, services.settings.lease_seconds / 2) for each in rounds))


async def _repeat(round: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await round()
        except Unavailable as error:
            log.warning("Recovery failed, and will be tried again", because=str(error))
        except Exception:  # one odd row must not stop the worker
            log.exception("A round of recovery failed unexpectedly")
        await asyncio.sleep(seconds)
