"""A pull request as people use it on the site: the same on a real Gitea and on the GitHub stand-in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

DEVELOPER = "dana"

Verdict = Literal["requests_changes", "comments", "approves"]
CheckState = Literal["pending", "passed", "failed"]


class Inline(NamedTuple):
    path: str
    line: int
    body: str


@dataclass(frozen=True)
class Post:
    author: str | None
    body: str
    path: str | None = None  # of a comment on the code
    line: int | None = None  # where its thread began


@dataclass(frozen=True)
class Seen:
    state: Literal["open", "merged", "closed"]
    draft: bool
    title: str  # on Gitea, with what marks a draft
    body: str
    branch: str
    head_commit: str
    comments: list[Post]  # the conversation, oldest first
    inline: list[Post]  # on the code, replies included, oldest first
    requested_reviewers: list[str]  # who has yet to answer, sorted. Teams are given by their bare names


class PullPage(Protocol):
    """`by` is a login. On GitHub, one that ends in `[bot]` is a bot, and one with no role a stranger."""

    async def review(
        self, verdict: Verdict, body: str = "", inline: Sequence[Inline] = (), *, by: str = DEVELOPER
    ) -> None: ...

    async def comment(self, body: str, *, by: str = DEVELOPER) -> int:
        """Its id."""

    async def edit_comment(self, comment_id: int, body: str, *, by: str = DEVELOPER) -> None: ...

    async def set_check(
        self, name: str, state: CheckState, description: str = "", *, log: str | None = None, commit: str = ""
    ) -> None:
        """On `commit`, or the head. With a log it is a job of Actions on GitHub. Gitea takes no log."""

    async def merge(self, *, by: str = DEVELOPER) -> None:
        """Marks a draft as ready first."""

    async def close(self, *, by: str = DEVELOPER) -> None: ...

    async def read(self) -> Seen: ...
