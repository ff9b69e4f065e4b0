import asyncio
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

import structlog
from sqlalchemy import func, select, update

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

    Workspaces take turns. It waits for a request's free tiers, and never for its model.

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
        self._lease = timedelta(seconds=settings.lease_seconds)
        self._db = db
        self._inbox = inbox
        self._runner = runner
        self._streams = streams
        self._limiter = limiter
        self._last_served = UUID(int=0)

    async def run(self) -> None:
        while True:
            self._inbox.arrived.clear()
            try:
                if leased := await self._lease_next():
                    await self._dispatch(*leased)
                else:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._inbox.arrived.wait(), IDLE_SECONDS)
            except Unavailable as error:
                log.warning("Events are waiting in the inbox", because=str(error))
                await asyncio.sleep(self._settings.first_retry_seconds)
            except Exception:
                log.exception("The relay failed, and will try again")
                await asyncio.sleep(self._settings.first_retry_seconds)

    async def _lease_next(self) -> tuple[Request, bool] | None:
        """The oldest of the next workspace, and whether an earlier lease has counted it towards the rate."""
        is_due = (Request.status == "pending") & (Request.due_at <= now())
        workspaces = select(Request.workspace_id).order_by(Request.workspace_id).limit(1)
        workspaces = workspaces.where(is_due, Request.workspace_id.not_in(self._inbox.held_back()))
        after_last = workspaces.where(Request.workspace_id > self._last_served)
        next_up = select(func.coalesce(after_last.scalar_subquery(), workspaces.scalar_subquery()))
        async with self._db.read() as session:
            if not (workspace_id := await session.scalar(next_up)):
                return None
        self._last_served = workspace_id
        oldest = Request.of(workspace_id).where(is_due).order_by(Request.due_at).limit(1)
        async with self._db.write() as session:
            if not (request := await session.scalar(oldest.with_for_update(skip_locked=True))):
                return None
            was_leased = request.due_at - request.dispatched_at > self._lease / 2
            request.dispatched_at = now()
            request.due_at = now() + self._lease
            return request, was_leased

    async def _dispatch(self, request: Request, is_counted: bool) -> None:
        if self._inbox.is_rushing(request.workspace_id):
            self._inbox.hold_back(request.workspace_id, GIVE_WAY_SECONDS)
        try:
            await self._runner.ping()  # an outage must not use up the workspace's rate
            if not is_counted:
                rate = self._settings.webhook_rate_per_minute
                await self._limiter.admit("webhook", str(request.workspace_id), rate)
            started = await self._runner.start_routing(request.job(Timing.of(self._settings)))
        except RateLimited as limit:
            self._inbox.hold_back(request.workspace_id, limit.retry_after or 1)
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
