"""What every source of webhooks is turned into."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any, Protocol, Self

from pydantic import BaseModel, Field, model_validator

from turnout.core.loose_json import as_list, as_name, as_object
from turnout.integrations.jira.adf import rich_text

ISSUE_KEY = re.compile(r"[A-Z][A-Z0-9_]{0,49}-[0-9]{1,18}")


class Reporter(BaseModel):
    id: str | None = None
    name: str | None = None
    email: str | None = None


class NewTicket(BaseModel):
    issue_id: str
    issue_key: str
    project_key: str
    summary: str
    description: str = ""
    issue_type: str | None = None
    priority: str | None = None
    labels: list[str] = []
    components: list[str] = []
    reporter: Reporter | None = None


class Event(BaseModel):
    key: str = Field(max_length=200, description="The same for a redelivery.")
    name: str
    ticket: NewTicket | None = None
    ignored_because: str | None = None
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


class NoTicket(Exception):
    """Carries the reason why an event is ignored to the ingestor's `read`."""


def ticket_from_fields(issue_id: Any, issue_key: Any, fields: dict[str, Any]) -> NewTicket:
    """Takes each field either as Jira's object or as the plain string that relays make of it."""
    key = as_name(issue_key)
    if key is None:
        raise NoTicket("The event holds no issue key.")
    if not ISSUE_KEY.fullmatch(key):
        raise NoTicket("The event's issue key does not look like one, such as PROJ-123.")
    summary = as_name(fields.get("summary"))
    if summary is None:
        raise NoTicket(f"The event holds no summary for {key}.")
    return NewTicket(
        issue_id=as_name(issue_id) or key,
        issue_key=key,
        project_key=key.partition("-")[0],
        summary=summary,
        description=rich_text(fields.get("description")),
        issue_type=_name(fields.get("issuetype") or fields.get("issue_type")),
        priority=_name(fields.get("priority")),
        labels=_names(fields.get("labels")),
        components=_names(fields.get("components")),
        reporter=_reporter(fields.get("reporter")),
    )


def _name(value: Any) -> str | None:
    return as_name(value.get("name") if isinstance(value, dict) else value)


def _names(values: Any) -> list[str]:
    return [name for value in as_list(values) if (name := _name(value))]


def _reporter(value: Any) -> Reporter | None:
    user = as_object(value)
    reporter = Reporter(
        id=as_name(user.get("accountId") or user.get("name") or user.get("key")),
        name=as_name(user.get("displayName")) or _name(value),
        email=as_name(user.get("emailAddress")),
    )
    return reporter if reporter.id or reporter.name or reporter.email else None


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
