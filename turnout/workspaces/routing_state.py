from datetime import datetime
from uuid import UUID

from sqlalchemy import ForeignKey, update
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import Table


class RoutingState(Table):
    """All that a process reads to know whether its copies of a workspace's routing are current."""

    __tablename__ = "routing_states"

    workspace_id: Mapped[UUID] = mapped_column(ForeignKey("workspaces.id"), primary_key=True)
    generation: Mapped[int] = mapped_column(default=1)  # raised by any change to agents, recipes or rules
    learning: Mapped[bool] = mapped_column(default=True)
    edits: Mapped[int] = mapped_column(default=0)  # by people, since the last training
    answers: Mapped[int] = mapped_column(default=0)  # by the model tier, since the last training
    version: Mapped[int] = mapped_column(default=0)  # of the classifier; 0 until there is one
    encoder: Mapped[str | None]
    trained_on: Mapped[int] = mapped_column(default=0)
    trained_at: Mapped[datetime | None]


async def count(session: AsyncSession, workspace_id: UUID, **by: int) -> None:
    """Add to the state's counters, in the transaction that makes the change."""
    sums = {name: getattr(RoutingState, name) + amount for name, amount in by.items()}
    await session.execute(update(RoutingState).filter_by(workspace_id=workspace_id).values(sums))
