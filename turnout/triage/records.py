"""What a run stores. Stored runs must open in every later release, so a new field needs a default."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

RunStatus = Literal["running", "undoing", "succeeded", "skipped", "failed", "cancelled"]
StepStatus = Literal["waiting", "running", "done", "failed", "cancelled"]
CommentStatus = Literal["owed", "posted", "abandoned"]
Mode = Literal["live", "dry_run", "local"]

UNFINISHED: tuple[RunStatus, ...] = ("running", "undoing")


class Step(StrEnum):
    READ = "read"
    ANALYZE = "analyze"
    PLAN = "plan"
    FIX = "fix"
    PR = "pr"
    UPDATE = "update"

    @property
    def number(self) -> int:
        return list(Step).index(self) + 1

    @property
    def label(self) -> str:
        return ("Read ticket", "Analyze", "Plan", "Fix", "Open draft PR", "Update Jira")[self.number - 1]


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
    comments: list[Passage] = []
    attachments: list[Passage] = []
    unread: list[str] = Field([], description="Attachments that could not be read, each with the reason.")


class Excerpt(BaseModel):
    path: str
    text: str


class Plan(BaseModel):
    cause: str = Field(min_length=1, description="Why the bug happens.")
    change: str = Field(min_length=1, description="What to change, in words.")
    files: list[str] = Field(description="Paths of the files to change.")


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


class Cleanup(BaseModel):
    """What became of the attempt's writes, in sentences."""

    undone: list[str] = []
    kept: list[str] = []
    owed: str | None = Field(None, description="What could not be undone yet, and why.")
