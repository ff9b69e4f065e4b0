"""Where tickets live. Keys and ids are text, and only their tracker knows their shape."""

from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel

from turnout.core.errors import NotFound
from turnout.core.roles.comment import Comment


class TicketGone(NotFound):
    """Certainly deleted, transferred, or no ticket at all. There is nowhere to leave a comment."""


@dataclass(frozen=True)
class TicketRef:
    key: str  # such as PILOT-12 or acme/shop#12
    project_key: str  # such as PILOT or acme/shop


class Person(BaseModel):
    id: str
    name: str


class Attachment(BaseModel):
    filename: str
    url: str
    media_type: str = ""  # empty, like `size`, where only the download tells
    size: int | None = None
    comment_id: str | None = None  # where it came with a comment, and is trusted no more than that


@dataclass(frozen=True)
class Download:
    content: bytes
    media_type: str


class Issue(BaseModel):
    """A ticket as its tracker has it now."""

    id: str
    key: str
    project_key: str
    summary: str
    description: str = ""
    url: str | None = None
    types: list[str] | None = None  # what a trigger's issue_types match: its type, or also its labels
    components: list[str] = []  # what chooses among a project's repositories
    reporter: Person | None = None
    creator: Person | None = None  # where somebody can file a ticket in another's name
    is_closed: bool = False
    service_desk: bool = False  # customers read every comment that is not internal
    attachments: list[Attachment] = []


class IssueComment(BaseModel):
    id: str
    author: Person | None
    body: str
    internal: bool = False  # hidden from some who can see the ticket
    editor: Person | None = None  # who last wrote its text, if the tracker says


class Tracker(Protocol):
    """Methods raise `Unavailable` for a temporary failure, and another `TurnoutError` otherwise."""

    async def myself(self) -> Person: ...

    async def issue(self, key: str) -> Issue:
        """Raises `NotFound` or `TicketGone`."""

    async def comments(self, key: str) -> list[IssueComment]:
        """All of them, oldest first."""

    async def download(self, attachment: Attachment, *, max_bytes: int) -> Download:
        """Raises `TooLarge` past `max_bytes`."""

    async def is_trusted(self, person: Person | None, repository: str) -> bool:
        """Whether their tickets need no approval, and their commands count.

        Where anybody can file a ticket, that takes write access to `repository`, an owner/name on this site.
        """

    async def is_member(self, person: Person, group: str) -> bool: ...

    async def matches(self, issue: Issue, query: str) -> bool:
        """Whether it meets a repository's filter. A tracker with no query language refuses."""

    async def add_comment(self, key: str, comment: Comment, *, internal: bool) -> None:
        """Not safe to repeat. `internal` hides it from a service desk's customers."""

    async def delete_comment(self, key: str, comment_id: str) -> None:
        """One of Turnout's own. Safe to repeat."""

    async def link(self, key: str, *, url: str, title: str) -> None:
        """Safe to repeat. Does nothing where tickets have no list of links."""

    async def move_to(self, key: str, status: str) -> None:
        """Safe to repeat. Where tickets have no statuses, this adds a label."""


def takes_type(wanted: list[str], types: list[str] | None) -> bool:
    """A ticket whose types are not known yet is let through."""
    names = {each.casefold() for each in wanted}
    return types is None or "*" in names or any(each.casefold() in names for each in types)
