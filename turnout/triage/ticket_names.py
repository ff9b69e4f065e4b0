"""Which ticket, on which of a workspace's trackers, a key or a message names."""

import re
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import select, union

from turnout.core.db.database import Database
from turnout.core.envelope import TICKET_SOURCES
from turnout.core.errors import Forbidden, Invalid, NotConfigured
from turnout.core.requests import Request
from turnout.core.roles.credentials import TrackerCredentials
from turnout.core.roles.tracker import TicketRef
from turnout.routing.tables import Trigger
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Repository


@dataclass(frozen=True)
class Located:
    ticket: TicketRef
    connection_id: int
    site: str


class TicketNames:
    def __init__(self, db: Database, connections: Connections) -> None:
        self._db = db
        self._connections = connections
        self._kinds = connections.kinds(TrackerCredentials)

    async def locate(self, workspace_id: UUID, key: str, connection_id: int | None) -> Located:
        fitting = {name: ticket for name, kind in self._kinds.items() if (ticket := kind.ticket_ref(key))}
        if not fitting:
            examples = " or ".join(dict.fromkeys(kind.example_key for kind in self._kinds.values()))
            raise Invalid(f"{key[:60]!r} is not a ticket's key, such as {examples}.")
        name = " or ".join(fitting)
        if connection_id is not None:
            _, tracker = await self._connections.choose(workspace_id, TrackerCredentials, connection_id)
            if tracker.kind not in fitting:
                raise Invalid(f"Connection {connection_id} is of kind {tracker.kind}, not {name}.")
            return Located(fitting[tracker.kind], connection_id, tracker.site)
        trackers = await self._connections.of_kind(workspace_id, TrackerCredentials)
        found = [
            Located(fitting[each.kind], id, each.site)
            for id, each in trackers.items()
            if each.kind in fitting
        ]
        if not found:
            raise NotConfigured(f"This workspace has no {name} connection. Add one with `turnout setup`.")
        chosen = found if len(found) == 1 else [each for each in found if await self._serves(each)]
        if len(chosen) != 1:
            sites = ", ".join(f"{each.site} (id {each.connection_id})" for each in found)
            raise Invalid(f"This workspace has several {name} connections: {sites}. Choose one.")
        return chosen[0]

    async def of_request(self, request: Request) -> Located:
        """The ticket that a request would have triaged. Refuses one that can start no triage."""
        envelope = request.envelope
        if request.role != "admin" and envelope.source not in TICKET_SOURCES:
            raise Forbidden(
                "Only an admin can start a triage: it reads tickets and pushes with Turnout's rights. "
                "A member sent this request."
            )
        key = envelope.metadata.get("issue_key") or await self._key_in(request.workspace_id, envelope.content)
        return await self.locate(request.workspace_id, key, envelope.metadata.get("jira_connection_id"))

    async def _key_in(self, workspace_id: UUID, text: str) -> str:
        """Only a project with a repository counts, since UTF-8 looks like a key too."""
        async with self._db.read() as session:
            served = set(
                await session.scalars(select(Repository.project_key).filter_by(workspace_id=workspace_id))
            )
        keys = {
            ticket.key
            for kind in self._kinds.values()
            for found in re.finditer(rf"\b(?:{kind.key_pattern.pattern})\b", text, kind.key_pattern.flags)
            if (ticket := kind.ticket_ref(found[0])) and ticket.project_key in served
        }
        if len(keys) != 1:
            named = ", ".join(sorted(keys)[:5]) or "none"
            raise Invalid(
                f"Triage needs one ticket of a project that has a repository, and the request names {named}."
            )
        return keys.pop()

    async def _serves(self, candidate: Located) -> bool:
        id, project = candidate.connection_id, candidate.ticket.project_key
        uses = union(
            select(Trigger.id).filter_by(tracker_connection_id=id, project_key=project),
            select(Repository.id).filter_by(connection_id=id, full_name=project),
        )
        async with self._db.read() as session:
            return await session.scalar(uses) is not None
