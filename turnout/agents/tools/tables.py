from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import JSON, ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.agents.tools.action import COMPOSIO_EXECUTE
from turnout.agents.tools.tool import Permission
from turnout.core.caller import Caller
from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned, now

CallStatus = Literal[
    "queued",
    "awaiting_confirmation",
    "running",
    "succeeded",
    "failed",
    "refused",
    "declined",
    "expired",
    "interrupted",
]
OPEN: tuple[CallStatus, ...] = ("queued", "awaiting_confirmation", "running")


class ToolServer(Owned):
    """An MCP server, or one of Composio's toolkits."""

    __tablename__ = "tool_servers"
    __table_args__ = (UniqueConstraint("workspace_id", "name"), IDS_NEVER_REUSED)
    noun = "tool server"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    config: Mapped[dict[str, Any]] = mapped_column(JSON)
    sealed_settings: Mapped[str]
    revision: Mapped[int] = mapped_column(default=0)  # tells each process that its index is stale
    listed_at: Mapped[datetime]


class OutsideToolRow(Owned):
    """As its server last listed it, so that discovery never waits for a server."""

    __tablename__ = "outside_tools"
    __table_args__ = (UniqueConstraint("workspace_id", "name"), Index(None, "server_id"))
    noun = "tool"

    id: Mapped[int] = mapped_column(primary_key=True)
    server_id: Mapped[int] = mapped_column(ForeignKey("tool_servers.id", ondelete="CASCADE"))
    name: Mapped[str]
    remote_name: Mapped[str]
    description: Mapped[str]
    parameters: Mapped[dict[str, Any]] = mapped_column(JSON)
    permission: Mapped[Permission] = mapped_column(Text)
    encoder: Mapped[str | None]
    vector: Mapped[bytes | None]


class Call(Owned):
    """One call of a tool: its state while it is open, and then its audit record."""

    __tablename__ = "tool_calls"
    __table_args__ = (
        Index(None, "workspace_id", "id"),
        Index(None, "request_id"),
        IDS_NEVER_REUSED,
    )
    noun = "tool call"

    id: Mapped[int] = mapped_column(primary_key=True)
    request_id: Mapped[UUID | None]  # this and the next three are empty for a call made outside a turn
    agent_id: Mapped[int | None]
    workflow_id: Mapped[str | None]
    thought: Mapped[int | None]  # the number of the model's reply that asked for it
    step: Mapped[int] = mapped_column(default=0)
    position: Mapped[int] = mapped_column(default=0)
    user_id: Mapped[str]
    caller: Mapped[Caller] = mapped_column(Document(Caller))
    name: Mapped[str]
    permission: Mapped[Permission | None] = mapped_column(Text)
    description: Mapped[str]
    arguments: Mapped[dict[str, Any]] = mapped_column(JSON)  # redacted
    sealed_arguments: Mapped[str | None]  # exact, and kept only while the call is open
    status: Mapped[CallStatus] = mapped_column(Text)
    expires_at: Mapped[datetime | None]
    confirmed_at: Mapped[datetime | None]
    taken_by: Mapped[UUID | None]  # the only try that is allowed to run it
    result: Mapped[Any] = mapped_column(JSON(none_as_null=True), nullable=True)
    error: Mapped[str | None]
    ended_at: Mapped[datetime | None]

    def end(self, status: CallStatus, *, result: Any = None, error: str | None = None) -> None:
        """Does nothing if the call has ended already."""
        if self.status in OPEN:
            self.status, self.result, self.error = status, result, error
            self.sealed_arguments, self.ended_at = None, now()

    def expire(self) -> None:
        self.end("expired", error="Nobody confirmed this in time, so it was not done.")

    @property
    def is_overdue(self) -> bool:
        return self.status == "awaiting_confirmation" and (self.expires_at or now()) <= now()

    @property
    def asked_for(self) -> tuple[str, object]:
        """The tool and its arguments, whether it is called by its name or through composio_execute."""
        if self.name != COMPOSIO_EXECUTE:
            return self.name, self.arguments
        return str(self.arguments.get("tool_slug")).strip().upper(), self.arguments.get("arguments", {})
