"""Where a repository and its pull requests live."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from pydantic import BaseModel

from turnout.core.errors import Refused


class DraftsUnavailable(Refused):
    """The repository cannot have draft pull requests."""


@dataclass(frozen=True)
class Author:
    """Of commits, and their committer too."""

    name: str = "Turnout"
    email: str = "turnout@turnout.invalid"
    signing_key: str | None = field(default=None, repr=False)  # a private SSH key


@dataclass(frozen=True)
class GitAccess:
    url: str  # or a path
    token: str | None = field(default=None, repr=False)
    read_only: bool = False
    author: Author = field(default_factory=Author)


class NewPull(BaseModel):
    branch: str
    base: str
    title: str
    body: str  # Markdown. Its last line is kept even if the rest is cut
    draft: bool
    closes: str | None = None  # the key of a ticket on this same site, which the merge should close


class PullRequest(BaseModel):
    number: int
    url: str
    branch: str
    head_commit: str
    draft: bool
    state: Literal["open", "closed"]
    merged: bool
    body: str


class CodeHost(Protocol):
    """One repository. Methods raise `Unavailable` for a temporary failure, else another `TurnoutError`."""

    async def access(self) -> GitAccess: ...

    async def require_push(self) -> None:
        """For set-up: refuses unless the credentials may push."""

    async def pulls_from(self, branch: str) -> list[PullRequest]:
        """In any state, newest first, even once the branch is deleted."""

    async def pull(self, number: int) -> PullRequest: ...

    async def open_pull(self, new: NewPull) -> PullRequest | None:
        """Adopts one that is open already. None where there are no pull requests, as in a local folder."""

    async def close_pull(self, number: int) -> None:
        """Safe to repeat."""
