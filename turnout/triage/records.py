"""What a run stores. Stored runs must open in every later release, so a new field needs a default."""

import hashlib
from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, Field

RunStatus = Literal[
    "running", "waiting", "undoing", "succeeded", "declined", "skipped", "failed", "cancelled"
]
StepStatus = Literal["waiting", "running", "done", "declined", "failed", "cancelled"]
CommentStatus = Literal["owed", "posted", "abandoned"]
Mode = Literal["live", "dry_run", "local"]
PullState = Literal["open", "merged", "closed"]
EndingKind = Literal[
    "needs_information",
    "not_reproducible",
    "not_a_code_change",
    "over_budget",
    "unproven",
    "rejected",
    "expired",
]

UNFINISHED: tuple[RunStatus, ...] = ("running", "waiting", "undoing")
ENDING_TITLES: dict[EndingKind, str] = {
    "needs_information": "Needs more information",
    "not_reproducible": "Could not reproduce",
    "not_a_code_change": "Not a code change",
    "over_budget": "Over budget",
    "unproven": "No proven fix, so only the plan",
    "rejected": "The plan was rejected",
    "expired": "Waited too long",
}


class Step(StrEnum):
    READ = "read", "Read ticket"
    ANALYZE = "analyze", "Analyze"
    PLAN = "plan", "Plan"
    FIX = "fix", "Fix"
    PR = "pr", "Open draft PR"
    UPDATE = "update", "Update Jira"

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


class Passage(BaseModel):
    """A comment under its author's name, or an attachment under its file name."""

    source: str
    text: str


class Ticket(BaseModel):
    key: str
    summary: str
    description: str
    url: str | None = None
    service_desk: bool = False
    reporter_id: str | None = None
    comments: list[Passage] = []
    attachments: list[Passage] = []
    unread: list[str] = Field([], description="Attachments that could not be read, each with the reason.")


class Excerpt(BaseModel):
    path: str
    text: str


class Conventions(BaseModel):
    """What the repository asks of contributors, at the base commit."""

    agents: str = ""
    pull_template: str = ""


class Plan(BaseModel):
    cause: str = Field(min_length=1, description="Why the bug happens.")
    change: str = Field(min_length=1, description="What to change, in words.")
    files: list[str] = Field(description="Paths of the files to change.")

    @property
    def hash(self) -> str:
        return hashlib.sha256(repr((self.cause, self.change, self.files)).encode()).hexdigest()[:16]


class Approval(BaseModel):
    status: Literal["waiting", "approved", "rejected"] = "waiting"
    why_needed: str
    plan_hash: str
    by: str | None = None
    note: str = ""
    decided_at: datetime | None = None


class Pull(BaseModel):
    number: int
    url: str
    draft: bool


class Ending(BaseModel):
    """Why a run stopped short."""

    step: Step
    reason: str
    error_type: str | None = None
    cancelled: bool = False
    kind: EndingKind | None = Field(None, description="Set if the run declined, and nothing went wrong.")
    questions: list[str] = []


class Cleanup(BaseModel):
    """What became of the attempt's writes, in sentences."""

    undone: list[str] = []
    kept: list[str] = []
    owed: str | None = Field(None, description="What could not be undone yet, and why.")
