from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import JSON, ForeignKey, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.agents.tools.tool import EVERYTHING
from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned
from turnout.llm.messages import ToolCall

BUG_TRIAGE = "bug-triage"

_DEFAULT_DESCRIPTION = (
    "Runs Turnout itself: its agents, its recipes, its routing rules, its triage runs, spending on models, "
    "the workspace's uploaded documents, saved memories."
)
DEFAULT_EXAMPLES = (
    "create an agent",
    "list my agents",
    "delete that agent",
    "give this agent a tool",
    "run the recipe",
    "list my recipes",
    "add a routing rule",
    "show the unrouted queue",
    "how are the triage runs going?",
    "how many tokens have the agents used?",
    "what have the model calls cost us?",
    "is Turnout healthy?",
    "who has access to this workspace?",
    "search the uploaded documents",
)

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
    tools: Mapped[list[str]] = mapped_column(JSON, default=list)
    model: Mapped[str | None]
    is_default: Mapped[bool] = mapped_column(default=False)

    @classmethod
    def default_for(cls, workspace_id: UUID) -> "Agent":
        return cls(
            workspace_id=workspace_id,
            name="Assistant",
            description=_DEFAULT_DESCRIPTION,
            examples=list(DEFAULT_EXAMPLES),
            tools=[EVERYTHING],
            is_default=True,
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


class Thought(Owned):
    """A reply of the model that called tools. Stored, so that a retry need not call the model again."""

    __tablename__ = "thoughts"
    noun = "reply"

    request_id: Mapped[UUID] = mapped_column(ForeignKey("requests.id", ondelete="CASCADE"), primary_key=True)
    step: Mapped[int] = mapped_column(primary_key=True)  # of a recipe or an orchestration, else 0
    number: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]
    calls: Mapped[list[ToolCall]] = mapped_column(Document(list[ToolCall]))
    in_text: Mapped[bool]  # it wrote its calls as text, so it gets its results as text
    reasoning: Mapped[Any] = mapped_column(JSON, nullable=True)  # what the vendor wants back with the reply
    offered: Mapped[list[str]] = mapped_column(JSON)
