"""What a followed pull request and its revisions store. A new field needs a default."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from turnout.core.roles.reviews import Remark

# `unasked`: an earlier release opened it. `handed_over`: a cap was reached.
Following = Literal["on", "stopped", "unasked", "handed_over"]
Cause = Literal["review", "checks", "conflict"]
# `answered`: with no commit. `overtaken`: somebody pushed first. `dropped`: it was closed, merged or stopped.
Outcome = Literal["pushed", "answered", "failed", "overtaken", "dropped"]

MAX_IGNORED = 5
OVERTAKEN = "Somebody pushed to the branch meanwhile."


class Notice(BaseModel):
    key: str  # in its signature, so letters and digits only
    text: str


class Memory(BaseModel):
    """What Turnout has seen on a pull request, and has yet to do about it."""

    seen: list[str] = Field([], description="The remarks' keys. Only a new one can start anything.")
    open_remarks: list[Remark] = []
    asked_by: Literal["person", "bot"] | None = Field(None, description="Who wants a revision.")
    ignored: list[str] = Field([], description="The last requests that did not count, each with the reason.")
    noticed: list[str] = Field([], description="The keys of all notices, posted or not.")
    outbox: list[Notice] = []
    checks_left_alone: list[str] = Field([], description="By name, until they have passed again.")
    checks_tried_at: dict[str, str] = Field({}, description="The commit at which each last began a revision.")
    merge_tried: tuple[str, str] | None = Field(None, description="The last head and base to be compared.")
    unmergeable_at: str | None = Field(None, description="The head whose conflict was not resolved.")
    title: str = Field("", description="As a revision last wrote it, to tell a person's edit from it.")
    body: str = ""
    updated_at: datetime | None = Field(None, description="The host's, when it was last read in full.")
    quiet_until: datetime | None = Field(
        None, description="Until then, it is read in full only if that time changes."
    )
    asked_reviewers: bool = False
    marked_ready: bool = False

    def notify(self, key: str, text: str) -> None:
        """Say it on the pull request, unless something was said under this key before."""
        if key not in self.noticed:
            self.noticed.append(key)
            self.outbox.append(Notice(key=key, text=text))

    def ignore(self, why: str) -> None:
        self.ignored = [*(each for each in self.ignored if each != why), why][-MAX_IGNORED:]
