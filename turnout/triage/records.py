"""What a run stores. Stored runs must open in every later release, so a new field needs a default."""

import hashlib
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from turnout.code.staging import ChangedFile
from turnout.core.payloads import Ending as Ending
from turnout.core.payloads import EndingKind as EndingKind
from turnout.core.payloads import Step as Step
from turnout.core.payloads import StepRecord as StepRecord
from turnout.sandbox.process import shorten

RunStatus = Literal[
    "running", "waiting", "undoing", "succeeded", "declined", "skipped", "failed", "cancelled"
]
CommentStatus = Literal["owed", "posted", "abandoned"]
Mode = Literal["live", "dry_run", "local"]
PullState = Literal["open", "merged", "closed"]
TicketMove = Literal["unanswered", "done"]

_SHORTEST_SHARE = 100  # that has room to say what was left out

GOING: tuple[RunStatus, ...] = ("running", "waiting")
UNFINISHED: tuple[RunStatus, ...] = (*GOING, "undoing")
ENDING_TITLES: dict[EndingKind, str] = {
    "needs_information": "Needs more information",
    "not_reproducible": "Could not reproduce",
    "not_a_code_change": "Not a code change",
    "over_budget": "Over budget",
    "unproven": "No proven fix, so only the plan",
    "rejected": "The plan was rejected",
    "expired": "Waited too long",
}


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
    by_outsider: bool = Field(False, description="It is a public issue, whose author has no write access.")
    comments: list[Passage] = []
    attachments: list[Passage] = []
    screenshots: list[str] = Field([], description="The names of the images that the model is shown.")
    unread: list[str] = Field([], description="Attachments that could not be read, each with the reason.")
    warnings: list[str] = Field([], description="Attachments that may be misread, or were read in part.")

    def text(self, limit: int) -> str:
        """The description, comments and attachments. Short ones stay whole, and long ones share the rest."""
        parts = [
            self.description,
            *(f"Comment by {each.source}:\n{each.text}" for each in self.comments),
            *(f"Attachment {each.source}:\n{each.text}" for each in self.attachments),
        ]
        for done, index in enumerate(sorted(range(len(parts)), key=lambda index: len(parts[index]))):
            share = limit // (len(parts) - done)
            parts[index] = shorten(parts[index], share) if share > _SHORTEST_SHARE else parts[index][:share]
            limit = max(limit - len(parts[index]), 0)
        return "\n\n".join(filter(None, parts))

    def without_screenshots(self) -> Self:
        unseen = [f"{name} (the model cannot see images)" for name in self.screenshots]
        return self.model_copy(update={"screenshots": [], "unread": [*self.unread, *unseen]})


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


class Submission(BaseModel):
    """The model's own description of its final diff, beside what that diff holds."""

    title: str
    summary: str
    files: list[ChangedFile]
    refused: dict[str, str] = Field({}, description="Paths whose change a guard put back, with the reason.")
    left_out: list[str] = Field([], description="New files that were taken for scratch work.")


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


class Cleanup(BaseModel):
    """What the undo did with the attempt's writes, in sentences."""

    undone: list[str] = []
    kept: list[str] = []
    owed: str | None = Field(None, description="What could not be undone yet, and why.")
