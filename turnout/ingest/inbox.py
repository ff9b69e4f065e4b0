import asyncio
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import structlog
from pydantic import BaseModel, Field, computed_field
from sqlalchemy import func, or_, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout import metrics
from turnout.db.database import Database
from turnout.errors import RateLimited
from turnout.ingest.envelope import ChannelSource, RequestEnvelope
from turnout.ingest.ingestor import Event, Reporter
from turnout.ingest.tables import ExpiredTicket, Request, RequestStatus
from turnout.redaction import redact, redact_payload
from turnout.settings import Settings
from turnout.workspaces.caller import RequestUser

EXPIRED = "This ticket arrived before, and its request is past the retention period."

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Origin:
    workspace_id: UUID
    connection_id: int
    jira_connection_id: int | None = None
    site: str | None = None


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
    """Once `store` returns, the event cannot be lost: the relay takes it from here."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self.arrived = asyncio.Event()
        self._max_backlog = settings.max_backlog
        self._db = db

    async def store(self, origin: Origin, event: Event, payload: dict[str, Any]) -> Receipt:
        site = origin.site or f"connection:{origin.connection_id}"
        request = Request.holding(
            _envelope(origin, event, payload),
            delivery_key=f"{origin.connection_id}:{event.key}",
            ticket_key=event.ticket and f"{site.lower()}#{event.ticket.issue_id}",
            status="pending" if event.ticket else "ignored",
            reason=event.ignored_because and redact(event.ignored_because),
        )
        async with self._db.read() as session:
            first = await _first_arrival(session, request)
            if event.ticket and not first:
                # In this order, a request that retention removes meanwhile is found by one or the other.
                if await session.get(ExpiredTicket, (origin.workspace_id, request.ticket_key)):
                    metrics.EVENTS.labels("duplicate").inc()
                    return Receipt(status="ignored", reason=EXPIRED, duplicate=True)
                await self._require_room(session, origin.workspace_id)
        if not first:
            try:
                async with self._db.write() as session:
                    session.add(request)
                self.arrived.set()
            except IntegrityError:
                async with self._db.read() as session:
                    if not (first := await _first_arrival(session, request)):
                        raise
        kept = first or request
        metrics.EVENTS.labels("duplicate" if first else "stored").inc()
        if not first:
            log.info("An event arrived", request_id=kept.id, workspace_id=kept.workspace_id, name=event.name)
        return Receipt(request_id=kept.id, status=kept.status, reason=kept.reason, duplicate=bool(first))

    async def _require_room(self, session: AsyncSession, workspace_id: UUID) -> None:
        waiting = (
            select(func.count()).select_from(Request).filter_by(workspace_id=workspace_id, status="pending")
        )
        if (await session.execute(waiting)).scalar_one() >= self._max_backlog:
            metrics.EVENTS.labels("refused").inc()
            raise RateLimited(
                f"{self._max_backlog:,} events are waiting already (TURNOUT_MAX_BACKLOG).", retry_after=60
            )


async def _first_arrival(session: AsyncSession, request: Request) -> Request | None:
    same = [Request.delivery_key == request.delivery_key]
    if request.ticket_key:
        same.append(Request.ticket_key == request.ticket_key)
    # The workspace is repeated so that each side of the OR can use its own unique index.
    in_workspace = Request.workspace_id == request.workspace_id
    return await session.scalar(select(Request).where(or_(*(in_workspace & each for each in same))))


def _envelope(origin: Origin, event: Event, payload: dict[str, Any]) -> RequestEnvelope:
    ticket = event.ticket
    metadata = {
        "event": event.name,
        "connection_id": origin.connection_id,
        "jira_connection_id": origin.jira_connection_id,
        "trigger_id": event.trigger_id,
        **(ticket.model_dump() if ticket else {}),
    }
    reporter = (ticket and ticket.reporter) or Reporter(id=None, name=None, email=None)
    return RequestEnvelope(
        source=ChannelSource.JIRA_TRIGGER,
        content=redact(
            f"[{ticket.issue_key}] {ticket.summary}\n\n{ticket.description}" if ticket else event.name
        ),
        raw_payload=redact_payload(payload),
        # The prefix keeps a payload from naming one of our own users.
        user=RequestUser(
            id=f"jira:{reporter.id or reporter.name}" if reporter.id or reporter.name else "system",
            name=reporter.name,
            email=reporter.email,
            auth_type="webhook",
        ),
        workspace_id=origin.workspace_id,
        metadata=redact_payload(metadata),
    )
