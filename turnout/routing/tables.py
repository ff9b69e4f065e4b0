from uuid import UUID

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.db.base import IDS_NEVER_REUSED, Owned
from turnout.routing.decision import RouteType, Tier


class Decision(Owned):
    """The audit trail. Its agent and workflow ids outlive what they name."""

    __tablename__ = "routing_decisions"
    __table_args__ = (
        UniqueConstraint("request_id", "round"),
        Index(None, "workspace_id", "id"),
        IDS_NEVER_REUSED,
    )
    noun = "decision"

    id: Mapped[int] = mapped_column(primary_key=True)
    request_id: Mapped[UUID] = mapped_column(ForeignKey("requests.id"))
    round: Mapped[int]
    source: Mapped[str]
    tier: Mapped[Tier] = mapped_column(Text)
    route_type: Mapped[RouteType | None] = mapped_column(Text)
    agent_id: Mapped[int | None]
    workflow_id: Mapped[int | None]
    confidence: Mapped[float]
    reasoning: Mapped[str]
    cached: Mapped[bool]
    intent_category: Mapped[str]
