"""Retries one model call after a temporary failure, so that the step around it keeps its work."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

import structlog

from turnout.core.errors import GaveUp, Unavailable
from turnout.core.settings import Settings
from turnout.llm.calls import Listener
from turnout.llm.ledger import Purpose

Result = TypeVar("Result")

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Patience:
    tries: int
    longest_wait: float
    is_last_resort: bool = True  # else the caller may try again, with longer waits


PATIENCE: dict[Purpose, Patience] = {
    "routing": Patience(tries=2, longest_wait=3, is_last_resort=False),
    "chat": Patience(tries=4, longest_wait=60),
    "fix": Patience(tries=100, longest_wait=300),
}
HOPELESS_WAIT = 300


async def with_retries(
    attempt: Callable[[], Awaitable[Result]], settings: Settings, purpose: Purpose, listener: Listener | None
) -> Result:
    patience, number = PATIENCE[purpose], count(1)
    while True:
        tries = next(number)
        try:
            return await attempt()
        except Unavailable as error:
            asked = error.retry_after or 0
            if asked > (patience.longest_wait if patience.is_last_resort else HOPELESS_WAIT):
                raise GaveUp(f"{error} It asks for a wait of {_in_words(asked)}.") from None
            if asked > patience.longest_wait or tries >= min(patience.tries, settings.step_attempts):
                if patience.is_last_resort:
                    raise GaveUp(str(error)) from None
                raise
            backoff = settings.first_retry_seconds * 2 ** (tries - 1) * random.uniform(0.75, 1)
            wait = max(asked, min(backoff, patience.longest_wait))
            log.warning("Trying a model call again", because=str(error), seconds=round(wait, 1))
            if listener:
                await listener.retrying(str(error), wait)
        await asyncio.sleep(wait)


def _in_words(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} minutes"
