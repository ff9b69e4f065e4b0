"""Asks Jira for a trigger's new tickets, so that no webhook is needed and a missed one is made up for."""

import math
from datetime import datetime, timedelta

from sqlalchemy import update

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.settings import Settings
from turnout.intake.inbox import Inbox, Origin
from turnout.intake.ingestor import Event, NoTicket, event_key, ticket_from_fields
from turnout.integrations.jira import search
from turnout.routing.tables import Trigger, type_is_among
from turnout.workspaces.clients import jira_client
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import JiraCredentials

OVERLAP = timedelta(minutes=10)  # Jira's search index lags, and clocks differ
MAX_TICKETS = 5000

_FIELDS = ("summary", "description", "issuetype", "priority", "labels", "components", "reporter", "created")


class TicketPoll:
    def __init__(self, settings: Settings, db: Database, connections: Connections, inbox: Inbox) -> None:
        self._settings = settings
        self._db = db
        self._connections = connections
        self._inbox = inbox

    async def fetch_new(self, trigger: Trigger) -> None:
        """The inbox knows a ticket that came before, by webhook or in the overlap."""
        began = now()
        connection_id, site = await self._connections.choose(
            trigger.workspace_id, JiraCredentials, trigger.jira_connection_id
        )
        jql = f"{_since(trigger, 'created', trigger.polled_at)} ORDER BY created ASC"
        found = await jira_client(self._settings, site).search(jql, fields=_FIELDS, limit=MAX_TICKETS)
        origin = Origin(trigger.workspace_id, connection_id, jira_connection_id=connection_id, site=site.site)
        created = began
        for issue in found.issues:
            created = datetime.fromisoformat(issue["fields"]["created"])
            try:
                ticket = ticket_from_fields(issue["id"], issue["key"], issue["fields"])
            except NoTicket:
                continue
            wanted = not ticket.issue_type or type_is_among(ticket.issue_type, trigger.issue_types)
            if wanted and created >= trigger.created_at:
                event = Event(key=event_key("poll", ticket.issue_id), name="jira:poll", ticket=ticket)
                await self._inbox.store(origin, event, issue)
        await self.advance(trigger, polled_at=min(began, created + OVERLAP) if found.has_more else began)

    async def updated(self, trigger: Trigger) -> tuple[str, list[str]]:
        """The site, and the keys of the tickets that have changed since their comments were last read."""
        _, site = await self._connections.choose(
            trigger.workspace_id, JiraCredentials, trigger.jira_connection_id
        )
        jql = _since(trigger, "updated", trigger.comments_polled_at)
        found = await jira_client(self._settings, site).search(jql, fields=[], limit=MAX_TICKETS)
        return site.site, [issue["key"] for issue in found.issues]

    async def advance(self, trigger: Trigger, **marks: datetime) -> None:
        async with self._db.write() as session:
            await session.execute(update(Trigger).filter_by(id=trigger.id).values(**marks))


def _since(trigger: Trigger, field: str, mark: datetime | None) -> str:
    # In minutes before now, since JQL reads a date in the account's own time zone.
    minutes = math.ceil((now() - (mark or trigger.created_at) + OVERLAP) / timedelta(minutes=1))
    return f"project = {search.quote(trigger.project_key)} AND {field} >= -{max(minutes, 1)}m"
