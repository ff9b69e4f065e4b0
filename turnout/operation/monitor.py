"""The metrics page: this process's counts, and the state of the whole installation."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from prometheus_client import REGISTRY, CollectorRegistry, Gauge, generate_latest
from sqlalchemy import func, select

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import TurnoutError
from turnout.core.jobs import ROUTING_QUEUE, WORKER_QUEUES, Runner
from turnout.core.redis import OptionalRedis
from turnout.core.requests import Request
from turnout.triage.records import UNFINISHED
from turnout.triage.tables import Run
from turnout.workspaces.tables import Connection

PROBE_SECONDS = 3


class Monitor:
    def __init__(self, db: Database, redis: OptionalRedis, runner: Runner) -> None:
        self._db = db
        self._redis = redis
        self._runner = runner

    async def page(self) -> bytes:
        """Answers during an outage too, without what the database would have said."""
        state = CollectorRegistry()
        up = Gauge("turnout_dependency_up", "Whether this process reaches it.", ["name"], registry=state)

        async def probe(name: str, trial: Callable[[], Awaitable[None]]) -> None:
            up.labels(name).set(0)
            with suppress(TurnoutError, TimeoutError):
                await asyncio.wait_for(trial(), PROBE_SECONDS)
                up.labels(name).set(1)

        await asyncio.gather(
            probe("database", lambda: self._read_queues(state)),
            probe("temporal", lambda: self._read_waits(state)),
            probe("redis", self._redis.ping),
        )
        return generate_latest(REGISTRY) + generate_latest(state)

    async def _read_waits(self, state: CollectorRegistry) -> None:
        await self._runner.ping()
        queues = (ROUTING_QUEUE, *WORKER_QUEUES)
        waits = await asyncio.gather(*map(self._runner.longest_wait, queues))
        meaning = "The age of the oldest task that no worker has taken."
        gauge = Gauge("turnout_queue_wait_seconds", meaning, ["queue"], registry=state)
        for queue, seconds in zip(queues, waits, strict=True):
            gauge.labels(queue).set(seconds)

    async def _read_queues(self, state: CollectorRegistry) -> None:
        requests = select(func.count(), func.min(Request.created_at))
        runs = select(func.count()).select_from(Run)
        async with self._db.read() as session:
            pending, oldest = (await session.execute(requests.where(Request.status == "pending"))).one()
            unrouted = select(func.count()).select_from(Request).filter_by(status="unrouted")
            paused = select(func.count()).where(Connection.paused_until > now())
            gauges = {
                "connections_paused": (
                    "Connections that are paused after failures.",
                    await session.scalar(paused),
                ),
                "inbox_pending": ("Requests that wait for a decision.", pending),
                "inbox_age_seconds": (
                    "The age of the oldest pending request.",
                    oldest and (now() - oldest).total_seconds(),
                ),
                "unrouted": ("Requests in the unrouted queue.", await session.scalar(unrouted)),
                "triages_unfinished": (
                    "Triage runs that have not ended.",
                    await session.scalar(runs.where(Run.status.in_(UNFINISHED))),
                ),
                "owed_comments": (
                    "Ended runs whose closing comment is not posted yet.",
                    await session.scalar(runs.filter_by(comment="owed")),
                ),
            }
        for name, (meaning, value) in gauges.items():
            Gauge(f"turnout_{name}", meaning, registry=state).set(value or 0)
