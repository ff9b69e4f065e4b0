"""Receives a channel's events. It only verifies and stores them, so that they are acknowledged quickly."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from uuid import UUID, uuid4

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.exc import IntegrityError

from turnout.channels.tables import AskedAgain, Task
from turnout.core.db.database import Database
from turnout.core.errors import RateLimited, Unauthenticated
from turnout.core.redaction import redact
from turnout.core.roles.channel import Pressed, Said
from turnout.core.roles.credentials import ChannelCredentials
from turnout.core.settings import Settings
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Connection

# Built once, for speed.
_CONNECTION = select(Connection.__table__).filter_by(id=bindparam("id"))
_ITS_OWN = Task.connection_id == bindparam("connection_id")
_KNOWN = select(
    exists().where(_ITS_OWN, Task.key == bindparam("key")),
    exists().where(_ITS_OWN, Task.lane == bindparam("lane")),
    select(func.count())
    .where(Task.status == "pending", Task.workspace_id == bindparam("workspace_id"))
    .scalar_subquery(),
)


class ChannelInbox:
    def __init__(self, settings: Settings, db: Database, connections: Connections) -> None:
        self.arrived = asyncio.Event()
        self._max_backlog = settings.max_backlog
        self._db = db
        self._connections = connections

    async def deliver(
        self, kind: type[ChannelCredentials], connection_id: int, headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        row = await self._db.row(_CONNECTION, {"id": connection_id})
        connection = Connection(**row._asdict()) if row else None
        credentials = connection and self._connections.unseal(connection)
        if connection is None or not isinstance(credentials, kind):
            raise Unauthenticated(f"No {kind.title} connection has this address.")
        delivery = credentials.read(headers, body)
        if delivery.event:
            await self.receive(connection.workspace_id, connection.id, delivery.event)
        return delivery.answer or {}

    async def receive(self, workspace_id: UUID, connection_id: int, event: Said | Pressed) -> None:
        """Once this returns, the event cannot be lost."""
        lane = f"{event.thread.place}/{event.thread.root}"
        if isinstance(event, Pressed):  # each is safe to repeat, and must not wait for the reply that asked
            await self.store(workspace_id, connection_id, str(uuid4()), f"{lane}/presses", event)
        else:
            said = event.model_copy(update={"text": redact(event.text)})
            await self.store(workspace_id, connection_id, f"{said.thread.place}/{said.id}", lane, said)

    async def store(
        self, workspace_id: UUID, connection_id: int, key: str, lane: str, matter: Said | AskedAgain | Pressed
    ) -> None:
        place = {"workspace_id": workspace_id, "connection_id": connection_id, "key": key, "lane": lane}
        known = await self._db.row(_KNOWN, place)
        assert known, "the count gives a row"
        came_before, is_our_thread, waiting = known
        if came_before or (isinstance(matter, Said) and not (matter.is_addressed or is_our_thread)):
            return
        if waiting >= self._max_backlog:
            raise RateLimited(
                f"{self._max_backlog:,} messages are waiting already (TURNOUT_MAX_BACKLOG).", retry_after=60
            )
        # Slack sends a mention as two events, and the other has just been stored.
        with suppress(IntegrityError):
            await self._db.insert(Task(**place, matter=matter))
        self.arrived.set()
