from typing import Literal
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import JSON, ForeignKey, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.db.base import IDS_NEVER_REUSED, Document, Owned

BUG_TRIAGE = "bug-triage"

StepStatus = Literal["waiting", "running", "done", "failed", "cancelled"]


class Agent(Owned):
    __tablename__ = "agents"
    __table_args__ = (UniqueConstraint("workspace_id", "name"), IDS_NEVER_REUSED)
    noun = "agent"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    description: Mapped[str]
    instructions: Mapped[str | None]
    examples: Mapped[list[str]] = mapped_column(JSON)
    is_default: Mapped[bool] = mapped_column(default=False)

    @classmethod
    def default_for(cls, workspace_id: UUID) -> "Agent":
        description = "A general assistant, for whatever no other agent is for."
        return cls(
            workspace_id=workspace_id, name="Assistant", description=description, examples=[], is_default=True
        )

    @property
    def persona(self) -> str:
        return f"You are {self.name}. {self.description}\n\n{self.instructions or ''}".strip()


class RecipeStep(BaseModel):
    name: str
    agent_id: int
    prompt: str


class Workflow(Owned):
    """The built-in triage, or a recipe."""

    __tablename__ = "workflows"
    __table_args__ = (UniqueConstraint("workspace_id", "slug"), IDS_NEVER_REUSED)
    noun = "workflow"

    id: Mapped[int] = mapped_column(primary_key=True)
    slug: Mapped[str]
    name: Mapped[str]
    description: Mapped[str | None]
    steps: Mapped[list[RecipeStep]] = mapped_column(Document(list[RecipeStep]), default=list)


class WorkStep(Owned):
    """One step of a request's recipe or orchestration."""

    __tablename__ = "work_steps"
    noun = "step"

    request_id: Mapped[UUID] = mapped_column(ForeignKey("requests.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    prompt: Mapped[str]
    needs: Mapped[list[int]] = mapped_column(JSON)  # the earlier steps that it waits for
    agent_id: Mapped[int | None]
    agent_name: Mapped[str | None]
    status: Mapped[StepStatus] = mapped_column(Text, default="waiting")
    output: Mapped[str | None]
