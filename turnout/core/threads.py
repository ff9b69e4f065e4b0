"""The threads behind `asyncio.to_thread` and name look-ups."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from turnout.core.errors import Unavailable

THREADS = 64  # Python's own pool has six on two cores, which one workspace's slow work would fill
PATIENCE_SECONDS = 5


def widen_pool() -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))


async def require_free_thread() -> None:
    try:
        await asyncio.wait_for(asyncio.to_thread(int), PATIENCE_SECONDS)
    except TimeoutError:
        raise Unavailable(f"All of this process's threads were busy for {PATIENCE_SECONDS} s.") from None
