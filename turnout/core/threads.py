"""The threads behind `asyncio.to_thread` and name look-ups."""

import asyncio
import sys
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

from turnout.core.errors import Unavailable

THREADS = 64  # Python's own pool has six on two cores, which one workspace's slow work would fill
PATIENCE_SECONDS = 5
SMALL_BYTES = 16_000  # a thread would cost more than the work

Result = TypeVar("Result")


class Lanes:
    """Keeps the work on large inputs off the event loop, with one thread at most for each sender."""

    def __init__(self) -> None:
        self._lanes = WeakValueDictionary[Hashable, asyncio.Lock]()

    async def run(self, sender: Hashable, size: int, work: Callable[[], Result]) -> Result:
        if size <= SMALL_BYTES:
            return work()
        lane = self._lanes.setdefault(sender, asyncio.Lock())
        async with lane:
            return await asyncio.to_thread(work)


def widen_pool() -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    sys.setswitchinterval(0.001)  # the loop waits this long for a busy thread, after each read and write


async def require_free_thread() -> None:
    try:
        await asyncio.wait_for(asyncio.to_thread(int), PATIENCE_SECONDS)
    except TimeoutError:
        raise Unavailable(f"All of this process's threads were busy for {PATIENCE_SECONDS} s.") from None
