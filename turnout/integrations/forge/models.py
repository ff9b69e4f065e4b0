"""The fields that Turnout reads of issues and their comments. A deleted user and an empty text are null."""

import re
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from turnout.core.errors import Invalid
from turnout.core.roles.feed import NewTicket, Reporter
from turnout.core.roles.tracker import Person

REPOSITORY = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,39}/\.{0,9}[A-Za-z0-9_-][A-Za-z0-9_.-]{0,99}"
ISSUE_KEY = re.compile(rf"(?P<project>{REPOSITORY})#(?P<number>[1-9][0-9]{{0,17}})")
MAX_BODY = 65_536  # of a comment or a pull request
WRITING = ("write", "admin", "owner")


def issue_key(repository: str, number: int) -> str:
    return f"{repository.lower()}#{number}"


def split_key(key: str) -> tuple[str, int]:
    if not (found := ISSUE_KEY.fullmatch(key)):
        raise Invalid(f"{key[:200]!r} is not an issue's key. Write it as owner/name#12.")
    return found["project"].lower(), int(found["number"])


class User(BaseModel):
    login: str

    @property
    def person(self) -> Person:
        """Permissions are asked for by login, so that is the id."""
        return Person(id=self.login.lower(), name=self.login)


class Permission(BaseModel):
    permission: str  # GitHub gives maintain as write, and triage as read

    @property
    def can_write(self) -> bool:
        return self.permission in WRITING


class Named(BaseModel):
    """A label, or a type of issue."""

    name: str


class Asset(BaseModel):
    name: str
    uuid: str = Field(pattern=r"^[\w-]+$")
    size: int


class Post(BaseModel):
    """What an issue and a comment both are."""

    user: User | None = None
    body: str | None = None
    body_html: str | None = None  # GitHub's, with signed links to images
    assets: list[Asset] | None = None  # Gitea's


class ApiComment(Post):
    id: int


class ApiIssue(Post):
    number: int = Field(ge=1, lt=10**18)
    title: str
    state: str = "open"
    html_url: str | None = None
    repository_url: str | None = None
    labels: list[Named] | None = None
    type: Named | None = None
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None
    pull_request: Any = None  # lists of issues hold pull requests too

    @property
    def label_names(self) -> list[str]:
        return [each.name for each in self.labels or []]

    @property
    def types(self) -> list[str]:
        return ([self.type.name] if self.type else []) + self.label_names

    def ticket(self, repository: str, *, only: str | None = None) -> NewTicket:
        """With `only`, triggers see just that label or type: the others are no news."""
        key, author = issue_key(repository, self.number), self.user and self.user.person
        return NewTicket(
            issue_id=key,  # the numeric id may or may not outlast a transfer
            issue_key=key,
            project_key=repository.lower(),
            summary=" ".join(self.title.split()),
            description=self.body or "",
            issue_type=self.type.name if self.type and only in (None, self.type.name) else None,
            labels=[each for each in self.label_names if only in (None, each)],
            labels_are_types=True,
            reporter=Reporter(id=author.id, name=author.name) if author else None,
        )


class ListedIssue(ApiIssue):
    created_at: AwareDatetime
    updated_at: AwareDatetime


class HistoryEntry(BaseModel):
    """Something that happened to an issue. One that names a label or a type put that on, or took it off."""

    created_at: AwareDatetime
    event: str | None = None
    label: Named | None = None
    issue_type: Named | None = None


class Hook(BaseModel):
    id: int
    events: list[str] = []
    config: dict[str, Any] = {}
