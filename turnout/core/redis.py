import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from redis.asyncio import ConnectionPool, Redis
from redis.exceptions import RedisError

from turnout.core.errors import NotConfigured, Unavailable

REST_SECONDS = 2

Result = TypeVar("Result")
log = structlog.get_logger(__name__)


class OptionalRedis:
    """Redis is only an optimisation, so callers carry on without it."""

    def __init__(self, url: str | None) -> None:
        try:
            self.pool = ConnectionPool.from_url(
                url or "redis://",
                decode_responses=True,
                socket_timeout=2,
                socket_connect_timeout=0.5,
                max_connections=2000,  # each caller who waits on a stream holds one
            )
        except ValueError:
            raise NotConfigured("TURNOUT_REDIS_URL must look like redis://:password@host:6379/0.") from None
        self._client = Redis(connection_pool=self.pool)
        self._configured = url is not None
        self._resting_until = 0.0

    async def attempt(self, command: Callable[[Redis], Awaitable[Result]]) -> Result | None:
        """None if Redis is down. It is then skipped for a moment, so that no request waits on it twice."""
        if not self._configured or time.monotonic() < self._resting_until:
            return None
        try:
            return await command(self._client)
        except RedisError as error:
            self._resting_until = time.monotonic() + REST_SECONDS
            log.warning("Redis is unavailable; carrying on without it", error=str(error))
            return None

    async def ping(self) -> None:
        if not self._configured:
            raise NotConfigured("TURNOUT_REDIS_URL is not set.")
        try:
            await self._client.ping()
        except RedisError as error:
            raise Unavailable(f"Redis does not answer: {error}") from error

    async def close(self) -> None:
        await self.pool.disconnect()
