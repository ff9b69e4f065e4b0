import asyncio
import math
import time
from collections import deque
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

import structlog
from sqlalchemy import bindparam, func, select, update

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import RateLimited, Unavailable
from turnout.core.jobs import Runner, Timing
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.settings import Settings
from turnout.core.streams import Streams
from turnout.intake.inbox import Inbox
from turnout.intake.requests import Requests
from turnout.workspaces.rates import RateLimiter

IDLE_SECONDS = 0.5
PACE_SECONDS = 0.25
GIVE_WAY_SECONDS = 1  # routing yields to answering webhooks
BACKLOG_AGE = timedelta(seconds=1)
USUAL_TIMES_BEST = 1.5
WAIT_PER_DELAY = 5
WAIT_PER_DELAY_ALONE = 0.5
COMPANY_SECONDS = 300  # since a chat, an API call or another workspace's event
MAX_FAILED_STARTS = 5

# Built once, since an idle process runs it twice a second.
_IS_DUE = (Request.status == "pending") & (Request.due_at <= bindparam("now"))
_FIRST = (
    select(Request.workspace_id)
    .where(_IS_DUE, Request.workspace_id.not_in(bindparam("held_back", expanding=True)))
    .order_by(Request.workspace_id)
    .limit(1)
)
_AFTER_LAST = _FIRST.where(Request.workspace_id > bindparam("last"))
_NEXT_WORKSPACE = select(func.coalesce(_AFTER_LAST.scalar_subquery(), _FIRST.scalar_subquery()))

log = structlog.get_logger(__name__)


class Relay:
    """Starts the routing of pending requests, one at a time so that webhooks are answered quickly.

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
        requests: Requests,
    ) -> None:
        self._settings = settings
        self._lease = timedelta(seconds=settings.lease_seconds)
        self._db = db
        self._inbox = inbox
        self._runner = runner
        self._streams = streams
        self._limiter = limiter
        self._requests = requests
        self._took_turns_at = -math.inf
        self._last_served = UUID(int=0)
        self._latest_seconds = deque[float](maxlen=1000)

    async def run(self) -> None:
        while True:
            self._inbox.arrived.clear()
            try:
                if leased := await self._lease_next():
                    await self._dispatch(*leased)
                else:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._inbox.arrived.wait(), self._idle_seconds())
            except Unavailable as error:
                log.warning("Events are waiting in the inbox", because=str(error))
                await asyncio.sleep(self._settings.first_retry_seconds)
            except Exception:
                log.exception("The relay failed, and will try again")
                await asyncio.sleep(self._settings.first_retry_seconds)

    async def _lease_next(self) -> tuple[Request, bool] | None:
        """The oldest of the next workspace, and whether an earlier lease has counted it towards the rate."""
        terms = {"now": now(), "held_back": list(self._inbox.held_back()), "last": self._last_served}
        found = await self._db.row(_NEXT_WORKSPACE, terms)
        if not (workspace_id := found and found[0]):
            return None
        if self._last_served.int and workspace_id != self._last_served:
            self._took_turns_at = time.monotonic()
        self._last_served = workspace_id
        oldest = Request.of(workspace_id).where(_IS_DUE).order_by(Request.due_at).limit(1)
        async with self._db.write() as session:
            if not (request := await session.scalar(oldest.with_for_update(skip_locked=True), terms)):
                return None
            was_leased = request.due_at - request.dispatched_at > self._lease / 2
            request.dispatched_at = now()
            request.due_at = now() + self._lease
            return request, was_leased

    async def _dispatch(self, request: Request, is_counted: bool) -> None:
        began = time.monotonic()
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
                if not is_counted:
                    self._give_way(request, time.monotonic() - began)
            else:
                await self._change(request, status="unrouted", reason="Routing ended without a decision.")

    def _give_way(self, request: Request, seconds: float) -> None:
        """Slow routing means a busy installation, so a backlog is held back in the inbox."""
        self._latest_seconds.append(seconds)
        delay = seconds - USUAL_TIMES_BEST * min(self._latest_seconds)
        if self._inbox.is_rushing(request.workspace_id):
            self._inbox.hold_back(request.workspace_id, GIVE_WAY_SECONDS)
        elif delay > 0 and now() - request.created_at > BACKLOG_AGE:
            alone_for = time.monotonic() - max(self._took_turns_at, self._requests.launched_at)
            wait = delay * (WAIT_PER_DELAY if alone_for < COMPANY_SECONDS else WAIT_PER_DELAY_ALONE)
            self._inbox.hold_back(request.workspace_id, min(wait, GIVE_WAY_SECONDS))

    def _idle_seconds(self) -> float:
        return min([IDLE_SECONDS, *(until - time.monotonic() for until in self._inbox.held_back().values())])

    async def _change(self, request: Request, **values: object) -> None:
        still_pending = update(Request).filter_by(id=request.id, round=request.round, status="pending")
        async with self._db.write() as session:
            await session.execute(still_pending.values(values))
