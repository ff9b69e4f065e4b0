"""Asks for a trigger's new tickets, so that no webhook is needed and a missed one does no harm."""

from datetime import datetime, timedelta

from sqlalchemy import update

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import TurnoutError
from turnout.core.roles.credentials import TrackerCredentials
from turnout.core.roles.feed import Event, event_key
from turnout.core.roles.tracker import takes_type
from turnout.core.settings import Settings
from turnout.intake.inbox import Inbox, Origin
from turnout.routing.tables import Trigger
from turnout.workspaces.connections import Connections
from turnout.workspaces.findings import Finding, forget
from turnout.workspaces.tables import Connection

OVERLAP = timedelta(minutes=10)  # a tracker's search index lags, and clocks differ


class TicketPoll:
    def __init__(self, settings: Settings, db: Database, connections: Connections, inbox: Inbox) -> None:
        self._settings = settings
        self._db = db
        self._connections = connections
        self._inbox = inbox

    async def fetch_new(self, trigger: Trigger) -> None:
        try:
            await self._store_new(trigger)
        except Exception as error:
            why = str(error) if isinstance(error, TurnoutError) else "The tracker's answer could not be read."
            await self._note(trigger, Finding.failed(f"The last poll failed. {why}"))
            raise
        await self._note(trigger, None)

    async def _note(self, trigger: Trigger, failure: Finding | None) -> None:
        id = trigger.tracker_connection_id
        async with self._db.write() as session:
            if not failure:
                await session.execute(update(Connection).filter_by(id=id).values(polled_at=now()))
            if failure or trigger.poll_failure:
                await session.execute(update(Trigger).filter_by(id=trigger.id).values(poll_failure=failure))
            if id and bool(failure) != bool(trigger.poll_failure):  # what was found before may not hold
                await forget(session, trigger.workspace_id, "connection", id)
                await forget(session, trigger.workspace_id, "trigger", trigger.id)

    async def _store_new(self, trigger: Trigger) -> None:
        """The inbox drops a ticket that came before, by webhook or in the overlap."""
        began = now()
        id, tracker = await self._tracker_of(trigger)
        since = (trigger.polled_at or trigger.created_at) - OVERLAP
        found = await tracker.feed(self._settings).new_tickets(trigger.project_key, since)
        origin = Origin(trigger.workspace_id, id, id, type(tracker), tracker.site)
        for each in found.tickets:
            ticket = each.ticket
            if takes_type(trigger.issue_types, ticket.types) and not _is_older(each.at, trigger):
                event = Event(
                    key=event_key("poll", ticket.issue_id), name=f"{tracker.kind}:poll", ticket=ticket
                )
                await self._inbox.store(origin, event, each.payload)
        await self.advance(trigger, polled_at=min(began, found.cut_at + OVERLAP) if found.cut_at else began)

    async def updated(self, trigger: Trigger) -> tuple[str, list[str]]:
        """The site, and the keys of the tickets that have changed since their comments were last read."""
        _, tracker = await self._tracker_of(trigger)
        since = (trigger.comments_polled_at or trigger.created_at) - OVERLAP
        return tracker.site, await tracker.feed(self._settings).changed_tickets(trigger.project_key, since)

    async def advance(self, trigger: Trigger, **marks: datetime) -> None:
        async with self._db.write() as session:
            await session.execute(update(Trigger).filter_by(id=trigger.id).values(**marks))

    async def _tracker_of(self, trigger: Trigger) -> tuple[int, TrackerCredentials]:
        return await self._connections.choose(
            trigger.workspace_id, TrackerCredentials, trigger.tracker_connection_id
        )


def _is_older(filed: datetime, trigger: Trigger) -> bool:
    """Some trackers give whole seconds, and a ticket of the trigger's own second is then let in."""
    return filed < (trigger.created_at if filed.microsecond else trigger.created_at.replace(microsecond=0))
