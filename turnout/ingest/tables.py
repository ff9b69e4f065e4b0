from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from sqlalchemy import JSON, ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.db.base import IDS_NEVER_REUSED, Document, Owned, now
from turnout.ingest.envelope import RequestEnvelope
from turnout.jobs import RequestJob, Timing

RequestStatus = Literal["pending", "routed", "unrouted", "ignored"]
WorkStatus = Literal["running", "succeeded", "failed"]


class Trigger(Owned):
    __tablename__ = "triggers"
    __table_args__ = (Index(None, "workspace_id", "project_key"), IDS_NEVER_REUSED)
    noun = "trigger"

    id: Mapped[int] = mapped_column(primary_key=True)
    connection_id: Mapped[int] = mapped_column(ForeignKey("connections.id"))
    jira_connection_id: Mapped[int | None] = mapped_column(ForeignKey("connections.id"))
    trigger_id: Mapped[str | None] = mapped_column(unique=True)  # Composio's
    project_key: Mapped[str]
    issue_types: Mapped[list[str]] = mapped_column(JSON)
    agent_id: Mapped[int | None] = mapped_column(ForeignKey("agents.id"))
    workflow_id: Mapped[int | None] = mapped_column(ForeignKey("workflows.id"))


def type_is_among(issue_type: str, wanted: list[str]) -> bool:
    return "*" in wanted or issue_type.casefold() in map(str.casefold, wanted)


class Request(Owned):
    """One row is the inbox entry while pending, then the unrouted queue's entry or the record of the work."""

    __tablename__ = "requests"
    __table_args__ = (
        UniqueConstraint("workspace_id", "delivery_key"),
        UniqueConstraint("workspace_id", "ticket_key"),
        Index(None, "workspace_id", "status", "number"),
        Index(None, "workspace_id", "source", "number"),
        Index(None, "status", "due_at"),
        IDS_NEVER_REUSED,
    )
    noun = "request"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[UUID] = mapped_column(unique=True)
    source: Mapped[str]
    user_id: Mapped[str]
    envelope: Mapped[RequestEnvelope] = mapped_column(Document(RequestEnvelope))
    delivery_key: Mapped[str | None]  # the sender's id for the event, or the caller's idempotency key
    ticket_key: Mapped[str | None]  # Jira site and issue id, whichever way the ticket came
    status: Mapped[RequestStatus] = mapped_column(Text, default="pending")
    reason: Mapped[str | None]
    round: Mapped[int] = mapped_column(default=1)
    due_at: Mapped[datetime] = mapped_column(default=now)  # when the relay may take it; a lease moves this on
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

    def job(self, timing: Timing) -> RequestJob:
        return RequestJob(
            workspace_id=self.workspace_id,
            request_id=self.id,
            round=self.round,
            source=self.source,
            issue_key=self.envelope.metadata.get("issue_key"),
            timing=timing,
        )

    def end_work(self, status: WorkStatus, *, result: str | None = None, error: str | None = None) -> None:
        if self.work_status == "running":
            self.work_status, self.result, self.error = status, result, error
