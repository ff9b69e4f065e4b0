from datetime import datetime
from uuid import UUID, uuid4

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import Owned, now


class Conversation(Owned):
    """Its messages are the requests that name it."""

    __tablename__ = "conversations"
    __table_args__ = (Index(None, "workspace_id", "user_id", "latest_request"),)
    noun = "conversation"

    id: Mapped[UUID] = mapped_column(primary_key=True, default=uuid4)
    user_id: Mapped[str]
    title: Mapped[str]
    turns: Mapped[int] = mapped_column(default=0)
    latest_request: Mapped[int] = mapped_column(default=0)  # its number, which orders the list
    updated_at: Mapped[datetime] = mapped_column(default=now)
