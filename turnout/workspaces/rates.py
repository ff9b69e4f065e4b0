import time
from typing import Any

from limits import RateLimitItemPerMinute
from limits.aio.storage import MemoryStorage, RedisStorage
from limits.aio.strategies import MovingWindowRateLimiter

from turnout.core.errors import RateLimited
from turnout.core.redis import OptionalRedis


class RateLimiter:
    """Counts in Redis, across processes; while Redis is down, in this process alone."""

    def __init__(self, redis: OptionalRedis) -> None:
        self._redis = redis
        options: dict[str, Any] = {"connection_pool": redis.pool}
        storage = RedisStorage("async+redis://", implementation="redispy", **options)
        self._shared = MovingWindowRateLimiter(storage)
        self._local = MovingWindowRateLimiter(MemoryStorage())

    async def admit(self, channel: str, who: str, per_minute: int) -> None:
        if wait := await self.seconds_to_wait(channel, who, per_minute):
            raise RateLimited(f"The {channel} limit of {per_minute} a minute is reached.", retry_after=wait)

    async def seconds_to_wait(self, channel: str, who: str, per_minute: int, *, hit: bool = True) -> float:
        """0 if there is room, which a `hit` then uses."""
        limit = RateLimitItemPerMinute(per_minute)

        async def ask(limiter: MovingWindowRateLimiter) -> float:
            if await (limiter.hit if hit else limiter.test)(limit, channel, who):
                return 0
            return max((await limiter.get_window_stats(limit, channel, who)).reset_time - time.time(), 0.1)

        wait = await self._redis.attempt(lambda _: ask(self._shared))
        return await ask(self._local) if wait is None else wait
