from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID, uuid4

from pydantic import BaseModel, Field
from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned
from turnout.core.jobs import ChannelJob, Timing
from turnout.core.roles.channel import Pressed, Said, Thread


class AskedAgain(BaseModel):
    """An earlier message, for the agent that should have had it."""

    kind: Literal["asked_again"] = "asked_again"
    thread: Thread
    person: str
    content: str
    agent_id: int


class News(BaseModel):
    kind: Literal["news"] = "news"
    thread: Thread
    run_id: int


Matter = Said | AskedAgain | Pressed | News
TaskStatus = Literal["pending", "started", "settled"]


class Task(Owned):
    """Work to do in a channel, such as a reply. It is stored first, and then a workflow carries it out."""

    __tablename__ = "channel_tasks"
    __table_args__ = (
        UniqueConstraint("connection_id", "key"),
        Index(None, "connection_id", "lane"),
        Index(None, "status", "workspace_id"),
        IDS_NEVER_REUSED,
    )
    noun = "channel task"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[UUID] = mapped_column(unique=True, default=uuid4)
    connection_id: Mapped[int] = mapped_column(ForeignKey("connections.id", ondelete="CASCADE"))
    key: Mapped[str]  # the same for a repeat
    lane: Mapped[str]  # a queue's name: its tasks run in order, each once the earlier ones are settled
    matter: Mapped[Matter] = mapped_column(Document(Annotated[Matter, Field(discriminator="kind")]))
    status: Mapped[TaskStatus] = mapped_column(Text, default="pending")
    started_at: Mapped[datetime | None]
    request_id: Mapped[UUID | None] = mapped_column(ForeignKey("requests.id"), index=True)
    error: Mapped[str | None]  # why it was given up

    def job(self, timing: Timing) -> ChannelJob:
        return ChannelJob(workspace_id=self.workspace_id, task_id=self.id, timing=timing)


class OwnMessage(Owned):
    """One part of a post. Its row is stored first, so one with no `posted_id` may or may not be there."""

    __tablename__ = "channel_messages"
    __table_args__ = (UniqueConstraint("connection_id", "key", "part"),)
    noun = "message"

    marker: Mapped[UUID] = mapped_column(primary_key=True, default=uuid4)
    connection_id: Mapped[int] = mapped_column(ForeignKey("connections.id", ondelete="CASCADE"))
    key: Mapped[str]
    part: Mapped[int]
    place: Mapped[str | None]
    posted_id: Mapped[str | None]
    digest: Mapped[str | None]  # a hash of the content that it last showed
    request_id: Mapped[UUID | None] = mapped_column(ForeignKey("requests.id"), index=True)
