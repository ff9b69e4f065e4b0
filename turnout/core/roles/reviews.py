"""What happens on an open pull request: people's remarks, and the checks of its commits."""

from datetime import datetime
from typing import Literal, Protocol

from pydantic import BaseModel

from turnout.core.roles.comment import Comment


class Author(BaseModel):
    id: str
    login: str
    is_bot: bool = False


class Remark(BaseModel):
    """A comment in the conversation, a review's own text (even if empty), or a comment on the code."""

    kind: Literal["comment", "review", "inline"]
    id: str  # unique within its kind
    author: Author | None
    body: str
    url: str | None = None
    verdict: Literal["approves", "requests_changes"] | None = None  # unless dismissed or replaced
    path: str | None = None
    line: int | None = None  # None for a whole file, or once the code has changed
    hunk: str = ""  # the part of the diff that it was written on
    thread: str | None = None  # of an inline remark: the same for all in one thread, and where a reply goes

    @property
    def key(self) -> str:
        return f"{self.kind}{self.id}"


class Check(BaseModel):
    name: str  # the same on every commit
    state: Literal["pending", "passed", "failed"]
    description: str = ""
    url: str | None = None  # for people. It is never fetched
    log_id: str | None = None


class PullStatus(BaseModel):
    state: Literal["open", "merged", "closed"]
    draft: bool
    title: str  # without what marks a draft
    body: str
    head_commit: str
    base_branch: str
    merges_cleanly: bool  # False also where the host does not know, or does not say
    updated_at: datetime | None = None  # moves with its commits and remarks, and not with its checks
    merged_at: datetime | None = None


class Reviews(Protocol):
    """One repository's pull requests. Reading what has not changed spends none of a rate limit, where the
    host allows that. Methods raise `Unavailable` for a temporary failure, else another `TurnoutError`."""

    async def own_login(self) -> str: ...

    async def can_write(self, author: Author) -> bool: ...

    async def status(self, number: int) -> PullStatus: ...

    async def remarks(self, number: int) -> list[Remark]:
        """Oldest first, without reviews that are not submitted yet."""

    async def resolved_threads(self, number: int) -> set[str]:
        """Empty if the credentials may not ask."""

    async def checks(self, commit: str) -> list[Check]:
        """The latest of each name. Cancelled or in need of a person is pending, and skipped is passed."""

    async def log(self, check: Check) -> str:
        """Empty if there is none. Of a huge one, a bounded part that includes its end."""

    async def comment(self, number: int, comment: Comment) -> None:
        """Not safe to repeat."""

    async def reply(self, number: int, remark: Remark, comment: Comment) -> None:
        """In an inline remark's thread. Not safe to repeat, and `remarks` lists it afterwards."""

    async def delete(self, number: int, remark: Remark) -> None:
        """A comment or a reply of Turnout's own. Safe to repeat."""

    async def describe(self, number: int, *, title: str, body: str) -> None:
        """A draft stays one."""

    async def request_review(self, number: int, logins: list[str]) -> None:
        """Safe to repeat. `org/team` names a team. Asks all who can be asked, then refuses the rest."""

    async def mark_ready(self, number: int) -> None:
        """Safe to repeat."""
