"""The model tier's answers, in Redis. Without Redis, every look-up is a miss."""

from collections import Counter
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ValidationError
from redis.asyncio import Redis

from turnout.core.envelope import ChannelSource
from turnout.core.redis import OptionalRedis
from turnout.routing.alike import digest
from turnout.routing.catalogue import Catalogue
from turnout.routing.decision import RoutingDecision

TOP_ROUTES = 10


class _Entry(RoutingDecision):
    generation: int


class CachedRoute(BaseModel):
    agent_id: int | None
    target: str
    entries: int


class CacheStats(BaseModel):
    available: bool = False
    hits: int = 0
    misses: int = 0
    hit_rate: float = 0
    size: int = 0
    top_routes: list[CachedRoute] = []


class RoutingCache:
    def __init__(self, redis: OptionalRedis, ttl_hours: float) -> None:
        self._redis = redis
        self._ttl_seconds = max(round(ttl_hours * 3600), 1)

    async def get(
        self, catalogue: Catalogue, content: str, source: str, *, counted: bool
    ) -> RoutingDecision | None:
        async def look_up(redis: Redis) -> _Entry | None:
            entry = _current(
                catalogue, await redis.get(_key(catalogue.workspace_id, digest(content, source)))
            )
            if counted:
                await redis.incr(_counter(catalogue, "hits" if entry else "misses"))
            return entry

        if not (entry := await self._redis.attempt(look_up)):
            return None
        reasoning = f"The model routed the same message before: {entry.reasoning}"
        return RoutingDecision(**dict(entry) | {"tier": "cache", "cached": True, "reasoning": reasoning})

    async def put(self, catalogue: Catalogue, content: str, source: str, decision: RoutingDecision) -> None:
        key = _key(catalogue.workspace_id, digest(content, source))
        entry = _Entry(**dict(decision), generation=catalogue.generation).model_dump_json()
        await self._redis.attempt(lambda redis: redis.set(key, entry, ex=self._ttl_seconds))

    async def forget(self, workspace_id: UUID, content: str) -> None:
        keys = [_key(workspace_id, digest(content, source)) for source in ChannelSource]
        await self._redis.attempt(lambda redis: redis.delete(*keys))

    async def stats(self, catalogue: Catalogue) -> CacheStats:
        async def read(redis: Redis) -> CacheStats:
            counters = await redis.mget(_counter(catalogue, "hits"), _counter(catalogue, "misses"))
            hits, misses = (int(each or 0) for each in counters)
            routes: Counter[int | None] = Counter()
            cursor = None
            while cursor != 0:
                cursor, keys = await redis.scan(
                    cursor or 0, match=_key(catalogue.workspace_id, "*"), count=2000
                )
                entries = (_current(catalogue, value) for value in (await redis.mget(keys) if keys else ()))
                routes.update(entry.agent_id for entry in entries if entry)
            top = [
                CachedRoute(
                    agent_id=id, target=catalogue.agent_names[id] if id else "Orchestration", entries=entries
                )
                for id, entries in routes.most_common(TOP_ROUTES)
            ]
            rate = hits / max(hits + misses, 1)
            return CacheStats(
                available=True, hits=hits, misses=misses, hit_rate=rate, size=routes.total(), top_routes=top
            )

        return await self._redis.attempt(read) or CacheStats()


def _current(catalogue: Catalogue, value: Any) -> _Entry | None:
    try:
        entry = _Entry.model_validate_json(value or "")
    except ValidationError:
        return None
    return entry if entry.generation == catalogue.generation else None


def _key(workspace_id: UUID, message: str) -> str:
    return f"routing:decision:{workspace_id}:{message}"


def _counter(catalogue: Catalogue, name: str) -> str:
    return f"routing:stats:{catalogue.workspace_id}:{name}"
