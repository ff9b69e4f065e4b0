import asyncio
import time
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import structlog
from pydantic import BaseModel, Field, computed_field
from pydantic_core import to_json
from sqlalchemy import ColumnElement, Integer, Select, Uuid, bindparam, delete, exists, func, select
from sqlalchemy.exc import IntegrityError

from turnout.core import metrics
from turnout.core.caller import RequestUser
from turnout.core.db.base import StorableText
from turnout.core.db.database import Database
from turnout.core.envelope import TICKET_SOURCES, RequestEnvelope
from turnout.core.errors import RateLimited
from turnout.core.fields import MAX_ID
from turnout.core.redaction import redact, redact_payload
from turnout.core.requests import ExpiredTicket, Request, RequestStatus
from turnout.core.roles.credentials import TrackerCredentials, kind_name
from turnout.core.roles.feed import Event, Reporter
from turnout.core.settings import Settings
from turnout.core.threads import Lanes
from turnout.routing.subscriptions import matching_trigger, triggers_for, why_unwanted
from turnout.routing.tables import Trigger
from turnout.workspaces.tables import Connection

RUSH_PER_SECOND = 40  # more than one process can route
EXPIRED = "This ticket arrived before, and its request is past the retention period."

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Origin:
    workspace_id: UUID
    connection_id: int  # the one that delivered it
    tracker_connection_id: int | None
    tracker: type[TrackerCredentials]
    site: str | None
    sealed_secrets: str | None = None  # the connection's, if the sender was judged by a remembered copy


class ConnectionChanged(Exception):
    """The connection changed after the origin's copy of it was read. Nothing is stored."""


class Receipt(BaseModel):
    request_id: UUID | None = None
    status: RequestStatus
    reason: str | None = None
    duplicate: bool = Field(False, description="This event or ticket had arrived before.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def decision_url(self) -> str | None:
        return f"/api/requests/{self.request_id}" if self.request_id else None


class Inbox:
    """Stores incoming events. Once `store` returns, the event cannot be lost, and the relay routes it."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self.arrived = asyncio.Event()
        self._max_backlog = settings.max_backlog
        self._db = db
        self._lanes = Lanes()
        self._latest: deque[tuple[float, UUID]] = deque(maxlen=RUSH_PER_SECOND // 4)
        self._held_back_until: dict[UUID, float] = {}
        self._ignored = Counter[UUID]()

    def is_rushing(self, workspace_id: UUID) -> bool:
        """Whether the last quarter of a second had a burst of events, with several from this workspace."""
        senders = [sender for at, sender in self._latest if time.monotonic() - at < 0.25]
        return len(senders) == self._latest.maxlen and senders.count(workspace_id) > 1

    def hold_back(self, workspace_id: UUID, seconds: float) -> None:
        """The relay leaves its events waiting, and is not woken for them."""
        self._held_back_until[workspace_id] = time.monotonic() + seconds

    def held_back(self) -> dict[UUID, float]:
        """Until when, by the monotonic clock."""
        moment = time.monotonic()
        self._held_back_until = {id: until for id, until in self._held_back_until.items() if until > moment}
        return self._held_back_until

    async def store(self, origin: Origin, event: Event, payload: dict[str, Any]) -> Receipt:
        self._latest.append((time.monotonic(), origin.workspace_id))
        size, ticket, reason = len(to_json(payload)), event.ticket, event.ignored_because
        envelope = await self._lanes.run(origin.workspace_id, size, lambda: _envelope(origin, event, payload))
        if ticket and ticket.labels_are_types:
            triggers = await self._db.promptly(self._triggers_for(envelope))
            # The wanted label may come later, and must not find the ticket known already.
            if triggers and not matching_trigger(triggers, ticket.types):
                reason, ticket = why_unwanted(triggers, ticket.types), None
        site = origin.site or f"connection:{origin.connection_id}"
        keys = {
            "delivery_key": f"{origin.connection_id}:{event.key}",
            "ticket_key": f"{site.lower()}#{ticket.issue_id}" if ticket else None,
        }
        request = Request.holding(
            envelope,
            status="pending" if ticket else "ignored",
            reason=reason and redact(reason),
            **keys,
        )
        terms = {
            "connection_id": origin.connection_id,
            "sealed_secrets": origin.sealed_secrets,
            "room": self._max_backlog if ticket else MAX_ID,
        }
        # The usual event takes one statement. Only one that is turned away needs a second, to learn why.
        while not await self._insert(request, terms):
            if duplicate := await self._check(terms | keys | {"workspace_id": origin.workspace_id}):
                return duplicate
        if not ticket:
            await self._db.promptly(self._forget_old_ignored(origin.workspace_id))
        elif origin.workspace_id not in self.held_back():
            self.arrived.set()
        metrics.EVENTS.labels("stored").inc()
        log.debug("An event arrived", request_id=request.id, name=event.name)
        return Receipt(request_id=request.id, status=request.status, reason=request.reason)

    async def _triggers_for(self, envelope: RequestEnvelope) -> list[Trigger]:
        async with self._db.read() as session:
            return await triggers_for(session, envelope)

    async def _forget_old_ignored(self, workspace_id: UUID) -> None:
        """They never leave the backlog, so to count them in it would in the end shut out tickets."""
        self._ignored[workspace_id] += 1
        if (self._ignored[workspace_id] - 1) % max(1, self._max_backlog // 100):
            return
        ignored = select(Request.number).filter_by(
            workspace_id=workspace_id, status="ignored", ticket_key=None
        )
        ignored = ignored.where(Request.source.in_(TICKET_SOURCES)).order_by(Request.number.desc())
        async with self._db.write() as session:
            await session.execute(
                delete(Request).where(Request.number.in_(ignored.offset(self._max_backlog)))
            )

    async def _insert(self, request: Request, terms: dict[str, Any]) -> bool:
        try:
            return await self._db.insert(request, _IS_WELCOME, **terms)
        except IntegrityError:  # a duplicate was stored at the same moment, which the next pass finds
            return await self._db.insert(request, _IS_WELCOME, **terms)

    async def _check(self, terms: dict[str, Any]) -> Receipt | None:
        """The receipt, if this is a duplicate. None if the event can now be stored."""
        known = await self._db.row(_KNOWN, terms)
        assert known, "the count gives a row"
        if not known.unchanged:
            raise ConnectionChanged
        if known.id or known.expired:
            metrics.EVENTS.labels("duplicate").inc()
            status, reason = (known.status, known.reason) if known.id else ("ignored", EXPIRED)
            return Receipt(request_id=known.id, status=status, reason=reason, duplicate=True)
        if known.waiting >= terms["room"]:
            metrics.EVENTS.labels("refused").inc()
            raise RateLimited(
                f"{self._max_backlog:,} events are waiting already (TURNOUT_MAX_BACKLOG).", retry_after=60
            )
        return None


def _terms() -> tuple[ColumnElement[bool], Select[*tuple[Any, ...]]]:
    """What lets an event in, and what stood in its way.

    Each is one statement, so that a ticket which retention is removing shows either way.
    """
    workspace, ticket = bindparam("workspace_id", type_=Uuid()), bindparam("ticket_key", type_=StorableText())
    ours = Request.workspace_id == workspace
    backlog = select(func.count().label("waiting")).where(ours, Request.status == "pending").subquery()
    expired = exists().where(ExpiredTicket.workspace_id == workspace, ExpiredTicket.ticket_key == ticket)
    # The workspace is repeated so that each side of the OR can use its own unique index.
    same = (ours & (Request.delivery_key == bindparam("delivery_key", type_=StorableText()))) | (
        ours & (Request.ticket_key == ticket)
    )
    sealed = bindparam("sealed_secrets", type_=StorableText())
    unchanged = sealed.is_(None) | exists().where(
        Connection.id == bindparam("connection_id"), Connection.sealed_secrets == sealed
    )
    has_room = select(backlog.c.waiting).scalar_subquery() < bindparam("room", type_=Integer())
    found = select(
        backlog.c.waiting,
        expired.label("expired"),
        unchanged.label("unchanged"),
        Request.id,
        Request.status,
        Request.reason,
    )
    is_welcome = unchanged & has_room & ~expired & ~exists().where(same)
    return is_welcome, found.select_from(backlog).outerjoin(Request, same)


_IS_WELCOME, _KNOWN = _terms()


def _envelope(origin: Origin, event: Event, payload: dict[str, Any]) -> RequestEnvelope:
    ticket = event.ticket
    metadata = {
        "event": event.name,
        "connection_id": origin.connection_id,
        "jira_connection_id": origin.tracker_connection_id,  # any tracker's, under its released name
        "trigger_id": event.trigger_id,
        **(ticket.model_dump() if ticket else {}),
    }
    reporter = (ticket and ticket.reporter) or Reporter(id=None, name=None, email=None)
    return RequestEnvelope(
        source=origin.tracker.source,
        content=redact(
            f"[{ticket.issue_key}] {ticket.summary}\n\n{ticket.description}" if ticket else event.name
        ),
        raw_payload=redact_payload(payload),
        # The prefix keeps a payload from naming one of our own users.
        user=RequestUser(
            id=f"{kind_name(origin.tracker)}:{who}" if (who := reporter.id or reporter.name) else "system",
            name=reporter.name,
            email=reporter.email,
            auth_type="webhook",
        ),
        workspace_id=origin.workspace_id,
        metadata=redact_payload(metadata),
    )
