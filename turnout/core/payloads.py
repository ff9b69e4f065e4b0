"""What workflows and their activities pass to each other. Histories keep these, so they hold ids, names
and short summaries only, and a new field needs a default."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, Field

from turnout.core.jobs import ChannelJob, RequestJob, RevisionJob, SprintJob, TriageJob

Tier = Literal["override", "cache", "correction", "rule", "conversation", "learned", "llm", "none"]
StepStatus = Literal["waiting", "running", "done", "declined", "failed", "cancelled"]
EndingKind = Literal[
    "needs_information",
    "not_reproducible",
    "not_a_code_change",
    "over_budget",
    "unproven",
    "rejected",
    "expired",
]


class Route(BaseModel):
    """What the routing workflow has to do next."""

    next: Literal["ask_model", "agent", "triage", "recipe", "orchestrate"] | None = None
    tier: Tier = "none"
    agent_id: int | None = Field(
        None, description="With ask_model: the learned tier's answer, if the model is asked as an audit."
    )


class ModelQuestion(BaseModel):
    job: RequestJob
    audited_agent_id: int | None


class RequestFailure(BaseModel):
    job: RequestJob
    reason: str


class TurnJob(BaseModel):
    job: RequestJob
    agent_id: int


class StepJob(BaseModel):
    job: RequestJob
    number: int


class CallJob(BaseModel):
    job: RequestJob
    call_id: int


class Planned(BaseModel):
    """The parts of a step that are safe to keep in a workflow's history."""

    number: int
    needs: list[int]
    agent_name: str | None


class Asked(BaseModel):
    """The parts of a tool call that are safe to keep in a workflow's history."""

    id: int
    name: str


def answer_signal(call_id: int) -> str:
    return f"answer-{call_id}"


class Step(StrEnum):
    READ = "read", "Read ticket"
    ANALYZE = "analyze", "Analyze"
    PLAN = "plan", "Plan"
    FIX = "fix", "Fix"
    PR = "pr", "Open draft PR"
    UPDATE = "update", "Update ticket"

    label: str

    def __new__(cls, value: str, label: str = "") -> Self:
        step = str.__new__(cls, value)
        step._value_, step.label = value, label
        return step

    @property
    def number(self) -> int:
        return list(Step).index(self) + 1


class StepRecord(BaseModel):
    step: Step
    status: StepStatus = "waiting"
    summary: str = ""
    tries: int = 0
    started_at: datetime | None = None
    ended_at: datetime | None = None


class StepResult(BaseModel):
    summary: str
    ends_run: bool = False
    waits: bool = False  # the step has not begun, and is to be called again


class Ending(BaseModel):
    """Why a run ended early."""

    step: Step
    reason: str
    error_type: str | None = None
    cancelled: bool = False
    kind: EndingKind | None = Field(None, description="Set if the run declined, and nothing went wrong.")
    questions: list[str] = []


class TriageFailure(BaseModel):
    job: TriageJob
    ending: Ending
    undo_error: str | None = None


class Sighting(BaseModel):
    """The result of reading a pull request: what its workflow does next."""

    again_in_seconds: float
    is_over: bool = False
    revision: RevisionJob | None = None  # that has not ended


class RevisionEnd(BaseModel):
    job: RevisionJob
    reason: str | None = None


class SprintFailure(BaseModel):
    job: SprintJob
    reason: str


class ChannelFailure(BaseModel):
    job: ChannelJob
    reason: str


class Removed(BaseModel):
    requests: int = 0
    conversations: int = 0
    sprints: int = 0
    runs_emptied: int = 0
