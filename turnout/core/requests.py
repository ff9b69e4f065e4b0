"""The stored request, which every layer from intake to reports reads."""

from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.caller import Caller, Role
from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned, Table, now
from turnout.core.envelope import RequestEnvelope
from turnout.core.errors import NotFound
from turnout.core.jobs import RequestJob, Timing

RequestStatus = Literal["pending", "routed", "unrouted", "ignored"]
WorkStatus = Literal["running", "succeeded", "failed", "cancelled"]


class Request(Owned):
    """The same row is the inbox entry while pending, then the unrouted entry or the record of the work."""

    __tablename__ = "requests"
    __table_args__ = (
        UniqueConstraint("workspace_id", "delivery_key"),
        UniqueConstraint("workspace_id", "ticket_key"),
        Index(None, "workspace_id", "status", "number"),
        Index(None, "workspace_id", "source", "number"),
        Index(None, "workspace_id", "user_id", "number"),
        Index(None, "status", "workspace_id", "due_at"),
        UniqueConstraint("conversation_id", "turn"),
        IDS_NEVER_REUSED,
    )
    noun = "request"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[UUID] = mapped_column(unique=True)
    source: Mapped[str]
    user_id: Mapped[str]
    role: Mapped[Role] = mapped_column(Text, default="member")  # the sender's; a webhook has no admin rights
    envelope: Mapped[RequestEnvelope] = mapped_column(Document(RequestEnvelope))
    delivery_key: Mapped[str | None]  # the sender's id for the event, or the caller's idempotency key
    ticket_key: Mapped[str | None]  # Jira site and issue id, whichever way the ticket came
    status: Mapped[RequestStatus] = mapped_column(Text, default="pending")
    reason: Mapped[str | None]
    round: Mapped[int] = mapped_column(default=1)
    due_at: Mapped[datetime] = mapped_column(default=now)  # when the relay may take it; a lease moves this on
    dispatched_at: Mapped[datetime] = mapped_column(default=now)  # when this round's routing was started
    conversation_id: Mapped[UUID | None] = mapped_column(ForeignKey("conversations.id"))
    turn: Mapped[int | None]
    # The conversation so far, if the client keeps it, as the model layer's messages.
    history: Mapped[list[dict[str, Any]] | None] = mapped_column(Document(list[dict[str, Any]]))
    failed_starts: Mapped[int] = mapped_column(default=0)
    work_status: Mapped[WorkStatus | None] = mapped_column(Text)
    result: Mapped[str | None]
    error: Mapped[str | None]

    @classmethod
    def holding(cls, envelope: RequestEnvelope, **columns: Any) -> Self:
        return cls(
            id=envelope.id,
            workspace_id=envelope.workspace_id,
            source=envelope.source,
            user_id=envelope.user.id,
            envelope=envelope,
            **columns,
        )

    @classmethod
    async def sent_by(cls, session: AsyncSession, caller: Caller, id: UUID, *, lock: bool = False) -> Self:
        """The caller's own request or, for an admin, anybody's."""
        request = await cls.find(session, caller.workspace_id, id, lock=lock)
        if not (caller.is_admin or request.user_id == caller.user.id):
            raise NotFound(f"You sent no request with id {id}.")
        return request

    @property
    def is_over(self) -> bool:
        return self.status != "pending" and self.work_status != "running"

    def job(self, timing: Timing) -> RequestJob:
        return RequestJob(
            workspace_id=self.workspace_id,
            request_id=self.id,
            round=self.round,
            source=self.source,
            issue_key=self.envelope.metadata.get("issue_key"),
            timing=timing,
        )

    def reopen(self, *, due_at: datetime) -> None:
        """Marks it to be routed again, in a new round."""
        self.status, self.round, self.failed_starts = "pending", self.round + 1, 0
        self.due_at, self.dispatched_at = due_at, now()
        self.reason = self.work_status = self.result = self.error = None

    def end_work(self, status: WorkStatus, *, result: str | None = None, error: str | None = None) -> None:
        if self.work_status == "running":
            self.work_status, self.result, self.error = status, result, error


class ExpiredTicket(Table):
    """All that retention leaves of a ticket's request: enough to know the ticket if it comes again."""

    __tablename__ = "expired_tickets"

    workspace_id: Mapped[UUID] = mapped_column(ForeignKey("workspaces.id"), primary_key=True)
    ticket_key: Mapped[str] = mapped_column(primary_key=True)
