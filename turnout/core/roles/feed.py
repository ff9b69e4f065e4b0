"""How Turnout learns of tickets: by webhook, and by polling."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol, Self

from pydantic import BaseModel, Field, model_validator

MAX_CHOICES = 500  # of a list that set-up offers. Others can still be typed


class Reporter(BaseModel):
    id: str | None = None
    name: str | None = None
    email: str | None = None


class NewTicket(BaseModel):
    issue_id: str = Field(description="Unique on its site, and the same by webhook and by poll.")
    issue_key: str
    project_key: str
    summary: str
    description: str = ""
    issue_type: str | None = None
    priority: str | None = None
    labels: list[str] = []
    labels_are_types: bool = Field(False, description="Triggers match labels too, which may come later.")
    components: list[str] = []
    reporter: Reporter | None = None

    @property
    def types(self) -> list[str] | None:
        return types_of(dict(self))


def types_of(ticket: Mapping[str, Any]) -> list[str] | None:
    """Of a `NewTicket`'s fields, as an envelope's metadata holds them. None if the sender did not say."""
    named = [ticket["issue_type"]] if ticket.get("issue_type") else []
    return [*named, *ticket["labels"]] if ticket.get("labels_are_types") else named or None


class PullNews(BaseModel):
    """Names the pull requests that are worth reading again: those that match any of the three."""

    repository: str
    number: int | None = None
    head_commit: str | None = None
    base_branch: str | None = None


class Event(BaseModel):
    key: str = Field(max_length=200, description="The same for a redelivery.")
    name: str
    ticket: NewTicket | None = None
    ignored_because: str | None = None
    commented_on: str | None = Field(None, description="The key of a ticket whose commands to read again.")
    pulls: PullNews | None = None
    trigger_id: str | None = None
    user_id: str | None = None

    @model_validator(mode="after")
    def _has_ticket_or_reason(self) -> Self:
        if (self.ticket is None) == (self.ignored_because is None):
            raise ValueError("An event has either a ticket or a reason to be ignored.")
        return self


class Ingestor(Protocol):
    """Headers have lower-case names."""

    def verify(self, headers: Mapping[str, str], body: bytes, secret: str) -> None:
        """Raises `Unauthenticated` unless the sender knows the secret."""

    def read(self, headers: Mapping[str, str], payload: dict[str, Any]) -> Event:
        """Never raises: what is no usable new ticket is ignored, with the reason."""


@dataclass(frozen=True)
class PolledTicket:
    ticket: NewTicket
    at: datetime  # when it was filed. A trigger ignores tickets older than itself
    payload: dict[str, Any]


@dataclass(frozen=True)
class Polled:
    tickets: list[PolledTicket]
    cut_at: datetime | None = None  # where the next poll must go on, if there were too many for one


class TicketFeed(Protocol):
    """A tracker's projects. A ticket may be returned twice: the inbox drops the duplicate."""

    async def check_project(self, project_key: str, issue_types: list[str]) -> str:
        """For set-up: says what works, or refuses with what is missing."""

    async def check_status(
        self, project_key: str, status: str, issue_types: list[str], *, after: str | None
    ) -> str:
        """For set-up: checks that such tickets can move there from `after`, or if None, when new."""

    async def projects(self) -> dict[str, str]:
        """The names of the first `MAX_CHOICES`, by key."""

    async def issue_types(self, project_key: str) -> list[str]: ...

    async def statuses(self, project_key: str) -> list[str]: ...

    async def new_tickets(self, project_key: str, since: datetime) -> Polled:
        """Those filed since then, and where labels are types, those changed since then."""

    async def changed_tickets(self, project_key: str, since: datetime) -> list[str]:
        """The keys of those that may have new comments."""

    async def register_webhook(
        self, project_keys: list[str], *, repositories: list[str], url: str, secret: str
    ) -> None:
        """Safe to repeat. `repositories` hold code on this site. `Refused` says how to add it by hand."""


def event_key(source: str, *identity: Any) -> str:
    """A digest of JSON values of any depth, whatever the order of their keys."""
    digest = hashlib.sha256()
    pending = list(identity)
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            keys = sorted(value)
            pending.extend(value[key] for key in keys)
            value = tuple(keys)
        elif isinstance(value, list):
            pending.extend(value)
            value = [len(value)]
        digest.update(f"{value!a},".encode())
    return f"{source}:{digest.hexdigest()}"


def header_bytes(headers: Mapping[str, str], name: str) -> bytes:
    """The header as it was sent: servers decode it as Latin-1."""
    return headers.get(name, "").encode("latin-1", "backslashreplace").strip()
