"""A new issue, as a webhook, a search or a forwarder describes it."""

import re
from typing import Any

from turnout.core.adf import rich_text
from turnout.core.loose_json import as_list, as_name, as_object
from turnout.core.roles.feed import NewTicket, Reporter

ISSUE_KEY = re.compile(r"[A-Z][A-Z0-9_]{0,49}-[0-9]{1,18}")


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
