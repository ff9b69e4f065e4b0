import asyncio
import json
from typing import Any
from uuid import UUID

from redis.asyncio import Redis

from turnout.core.redis import OptionalRedis

END = "end"  # the work has ended, and the database says how
ASKING_MODEL = "decision:asking"  # no free tier decided. Only the relay cares

KEEP_SECONDS = 3600
POLL_SECONDS = 0.1


class Streams:
    """Redis streams that tell waiting clients of a request's progress. The database has the same facts."""

    def __init__(self, redis: OptionalRedis) -> None:
        self._redis = redis

    async def publish(self, request_id: UUID, kind: str, data: str) -> bool:
        """False if Redis did not answer. The entry may then be missing, or arrive late."""

        async def add(redis: Redis) -> bool:
            key, pipeline = _key(request_id), redis.pipeline(transaction=False)
            pipeline.xadd(key, {kind: data})
            pipeline.expire(key, KEEP_SECONDS)
            await pipeline.execute()
            return True

        return bool(await self._redis.attempt(add))

    async def read(self, request_id: UUID, after: str, *, wait: float) -> list[tuple[str, str, str]]:
        """Entries past the id `after`, as (id, kind, data). Empty after `wait` seconds, or without Redis."""

        async def entries(redis: Redis) -> list[tuple[str, str, str]]:
            streams: Any = await redis.xread({_key(request_id): after}, block=int(wait * 1000) or None)
            return [
                (id, *item) for _, found in streams or () for id, fields in found for item in fields.items()
            ]

        found = await self._redis.attempt(entries)
        if found is None:
            await asyncio.sleep(min(wait, POLL_SECONDS))
        return found or []

    async def clear(self, request_id: UUID) -> None:
        await self._redis.attempt(lambda redis: redis.delete(_key(request_id)))

    async def text(self, request_id: UUID) -> str:
        """The reply as far as it has been streamed."""
        tokens: list[str] = []
        for _, kind, data in await self.read(request_id, "0", wait=0):
            if kind == "reset":
                tokens.clear()
            elif kind == "token":
                tokens.append(json.loads(data)["text"])
        return "".join(tokens)


def _key(request_id: UUID) -> str:
    return f"request:stream:{request_id}"
