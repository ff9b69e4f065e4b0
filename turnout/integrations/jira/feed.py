"""Polling a Jira project, and having it announce its tickets."""

import math
from contextlib import suppress
from datetime import datetime, timedelta

from turnout.core.db.base import now
from turnout.core.errors import Refused
from turnout.core.jql import quote
from turnout.core.roles.feed import Polled, PolledTicket
from turnout.integrations.jira.announced import NoTicket, ticket_from_fields
from turnout.integrations.jira.client import JiraClient

MAX_TICKETS = 5000

_FIELDS = ("summary", "description", "issuetype", "priority", "labels", "components", "reporter", "created")


class JiraFeed:
    def __init__(self, client: JiraClient) -> None:
        self._client = client

    async def check_project(self, project_key: str, issue_types: list[str]) -> str:
        project = await self._client.project(project_key)
        known = {"*", *map(str.casefold, project.issue_types)}
        if unknown := [each for each in issue_types if each.casefold() not in known]:
            has = ", ".join(project.issue_types)
            raise Refused(f"Project {project.key} has no issue type {', '.join(unknown)}. It has: {has}.")
        return f"{project.name} can be read and commented on"

    async def check_status(
        self, project_key: str, status: str, issue_types: list[str], *, after: str | None
    ) -> str:
        return await self._client.check_status(project_key, status, issue_types, after=after)

    async def projects(self) -> dict[str, str]:
        return await self._client.projects()

    async def issue_types(self, project_key: str) -> list[str]:
        return list(await self._client.statuses(project_key))

    async def statuses(self, project_key: str) -> list[str]:
        by_type = await self._client.statuses(project_key)
        return list(dict.fromkeys(name for names in by_type.values() for name in names))

    async def new_tickets(self, project_key: str, since: datetime) -> Polled:
        jql = f"{_since(project_key, 'created', since)} ORDER BY created ASC"
        found = await self._client.search(jql, fields=_FIELDS, limit=MAX_TICKETS)
        tickets, created = [], since
        for issue in found.issues:
            created = datetime.fromisoformat(issue["fields"]["created"])
            with suppress(NoTicket):
                ticket = ticket_from_fields(issue["id"], issue["key"], issue["fields"])
                tickets.append(PolledTicket(ticket, created, issue))
        return Polled(tickets, cut_at=created if found.has_more else None)

    async def changed_tickets(self, project_key: str, since: datetime) -> list[str]:
        found = await self._client.search(_since(project_key, "updated", since), fields=[], limit=MAX_TICKETS)
        return [issue["key"] for issue in found.issues]

    async def register_webhook(
        self, project_keys: list[str], *, repositories: list[str], url: str, secret: str
    ) -> None:
        """One webhook serves the whole site."""
        await self._client.ensure_webhook(url=url, secret=secret)


def _since(project_key: str, field: str, moment: datetime) -> str:
    # In minutes before now, since JQL reads a date in the account's own time zone.
    minutes = math.ceil((now() - moment) / timedelta(minutes=1))
    return f"project = {quote(project_key)} AND {field} >= -{max(minutes, 1)}m"
