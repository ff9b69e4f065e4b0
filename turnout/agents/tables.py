from sqlalchemy import JSON, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.db.base import IDS_NEVER_REUSED, Owned

BUG_TRIAGE = "bug-triage"


class Agent(Owned):
    __tablename__ = "agents"
    __table_args__ = (UniqueConstraint("workspace_id", "name"), IDS_NEVER_REUSED)
    noun = "agent"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    description: Mapped[str]
    instructions: Mapped[str | None]
    examples: Mapped[list[str]] = mapped_column(JSON)


class Workflow(Owned):
    __tablename__ = "workflows"
    __table_args__ = (UniqueConstraint("workspace_id", "slug"), IDS_NEVER_REUSED)
    noun = "workflow"

    id: Mapped[int] = mapped_column(primary_key=True)
    slug: Mapped[str]
    name: Mapped[str]
