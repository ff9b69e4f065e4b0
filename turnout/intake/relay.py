import asyncio
import time
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

import structlog
from sqlalchemy import select, update

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import RateLimited, Unavailable
from turnout.core.jobs import Runner, Timing
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.settings import Settings
from turnout.core.streams import Streams
from turnout.intake.inbox import Inbox
from turnout.workspaces.rates import RateLimiter

IDLE_SECONDS = 0.5
PACE_SECONDS = 0.25
GIVE_WAY_SECONDS = 1  # a stored event can wait, and a sender cannot
MAX_FAILED_STARTS = 5

log = structlog.get_logger(__name__)


class Relay:
    """Starts the routing of pending requests, one at a time so that the door stays quick.

    Taking a row only moves its due time on. A row that is still pending by then is taken again,
    which sweeps up whatever a crash or an outage left.
    """

    def __init__(
        self,
        settings: Settings,
        db: Database,
        inbox: Inbox,
        runner: Runner,
        streams: Streams,
        limiter: RateLimiter,
    ) -> None:
        self._settings = settings
        self._db = db
        self._inbox = inbox
        self._runner = runner
        self._streams = streams
        self._limiter = limiter
        self._over_rate_until: dict[UUID, float] = {}

    async def run(self) -> None:
        while True:
            if self._inbox.is_rushed:
                await asyncio.sleep(GIVE_WAY_SECONDS)
            self._inbox.arrived.clear()
            try:
                if request := await self._lease_next():
                    await self._dispatch(request)
                else:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._inbox.arrived.wait(), IDLE_SECONDS)
            except Unavailable as error:
                log.warning("Events are waiting in the inbox", because=str(error))
                await asyncio.sleep(self._settings.first_retry_seconds)
            except Exception:
                log.exception("The relay failed, and will try again")
                await asyncio.sleep(self._settings.first_retry_seconds)

    async def _lease_next(self) -> Request | None:
        resting = [id for id, until in self._over_rate_until.items() if until > time.monotonic()]
        due = select(Request).where(
            Request.status == "pending", Request.due_at <= now(), Request.workspace_id.not_in(resting)
        )
        due = due.order_by(Request.due_at).limit(1)
        if self._db.is_sqlite:
            async with self._db.read() as session:
                if not await session.scalar(due.with_only_columns(Request.number)):
                    return None  # without taking the write lock
        async with self._db.write() as session:
            if request := await session.scalar(due.with_for_update(skip_locked=True)):
                request.dispatched_at = now()
                request.due_at = now() + timedelta(seconds=self._settings.lease_seconds)
            return request

    async def _dispatch(self, request: Request) -> None:
        try:
            await self._runner.ping()  # an outage must not use up the workspace's rate
            await self._limiter.admit(
                "webhook", str(request.workspace_id), self._settings.webhook_rate_per_minute
            )
            started = await self._runner.start_routing(request.job(Timing.of(self._settings)))
        except RateLimited as limit:
            self._over_rate_until[request.workspace_id] = time.monotonic() + (limit.retry_after or 1)
            await self._change(request, due_at=request.created_at)
        except Unavailable:
            await self._change(request, due_at=request.created_at)
            raise
        except Exception as error:
            log.exception("Routing could not be started", request_id=str(request.id))
            await self._change(request, failed_starts=request.failed_starts + 1)
            if request.failed_starts + 1 >= MAX_FAILED_STARTS:
                await self._change(
                    request, status="unrouted", reason=redact(f"Routing would not start: {error}")
                )
        else:
            if started:
                await self._streams.read(request.id, "0", wait=PACE_SECONDS)
            else:
                await self._change(request, status="unrouted", reason="Routing ended without a decision.")

    async def _change(self, request: Request, **values: object) -> None:
        still_pending = update(Request).filter_by(id=request.id, round=request.round, status="pending")
        async with self._db.write() as session:
            await session.execute(still_pending.values(values))
