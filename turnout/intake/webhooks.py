"""Finds a delivery's workspace and verifies its signature, then hands it to the inbox."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

import structlog
from cachetools import LRUCache
from sqlalchemy import bindparam, select

from turnout.core.db.database import Database
from turnout.core.errors import Invalid, Unauthenticated
from turnout.core.loose_json import parse_json
from turnout.core.roles.credentials import ForwarderCredentials, TrackerCredentials, kind_name
from turnout.core.roles.feed import Event, Ingestor
from turnout.core.settings import Settings
from turnout.core.threads import Lanes
from turnout.intake.inbox import ConnectionChanged, Inbox, Origin, Receipt
from turnout.intake.webhook_secrets import WebhookSecrets
from turnout.routing.tables import Trigger
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Connection

MAX_DEPTH = 100
_CONNECTION = select(Connection).where(Connection.id == bindparam("id"))  # built once, for speed

OnEvent = Callable[[UUID, str, Event], Awaitable[None]]  # takes the workspace and the site too

log = structlog.get_logger(__name__)


class Webhooks:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        connections: Connections,
        secrets: WebhookSecrets,
        inbox: Inbox,
    ) -> None:
        self._settings = settings
        self._secrets = secrets
        self._db = db
        self._connections = connections
        self._inbox = inbox
        self._lanes = Lanes()
        self._remembered = LRUCache[tuple[type, int], tuple[Connection, TrackerCredentials]](1000)

    async def from_tracker(
        self,
        kind: type[TrackerCredentials],
        connection_id: int,
        headers: Mapping[str, str],
        body: bytes,
        on_event: OnEvent,
    ) -> Receipt:
        """Tries the connection as it last was, which the inbox checks as it stores the event."""

        async def take(connection: Connection, tracker: TrackerCredentials, sealed: str | None) -> Receipt:
            _verify(kind.ingestor, headers, body, self._secrets.accepted(connection, tracker))
            event, payload = await self._read(kind.ingestor, headers, body, connection.workspace_id)
            origin = Origin(connection.workspace_id, connection.id, connection.id, kind, tracker.site, sealed)
            receipt = await self._inbox.store(origin, event, payload)
            await on_event(connection.workspace_id, tracker.site, event)
            return receipt

        if known := self._remembered.get((kind, connection_id)):
            with suppress(Unauthenticated, ConnectionChanged):
                return await take(*known, known[0].sealed_secrets)
            self._remembered.pop((kind, connection_id), None)
        row = await self._db.row(_CONNECTION, {"id": connection_id})
        connection = Connection(**row._asdict()) if row else None
        tracker = connection and self._connections.unseal(connection)
        if connection is None or not isinstance(tracker, kind):
            raise Unauthenticated(f"No {kind.title} connection has this webhook address.")
        self._remembered[kind, connection_id] = connection, tracker
        return await take(connection, tracker, None)

    async def from_forwarder(
        self, kind: type[ForwarderCredentials], headers: Mapping[str, str], body: bytes
    ) -> Receipt:
        """One address serves every workspace, so the body must be read to learn whose secret applies."""
        try:
            event, payload = await self._read(kind.ingestor, headers, body, None)
        except Invalid:
            await self._db.promptly(self._signers(kind, headers, body, None))
            raise
        trigger = await self._db.promptly(self._trigger(event.trigger_id or ""))
        signers = await self._db.promptly(self._signers(kind, headers, body, trigger))
        owners = [connection for connection, user_id in signers if event.user_id in (None, user_id)]
        tracker = self._connections.kinds(TrackerCredentials)[kind.tracker_kind]

        if trigger and not owners:
            # It may be someone else's ticket, so nothing of it is kept.
            reason = f"The delivery is for another {kind.title} user than the connection's."
            stranger = Event(**dict(event) | {"ticket": None, "ignored_because": reason})
            origin = Origin(trigger.workspace_id, trigger.connection_id, None, tracker, None)
            return await self._inbox.store(origin, stranger, {})
        if len(owners) != 1 or not (trigger or event.user_id):
            log.warning(f"A {kind.title} delivery belongs to no workspace", trigger_id=event.trigger_id)
            return Receipt(status="ignored", reason="No workspace has this delivery's trigger or user.")
        origin = await self._db.promptly(self._origin(tracker, owners[0], trigger))
        return await self._inbox.store(origin, event, payload)

    async def _read(
        self, ingestor: Ingestor, headers: Mapping[str, str], body: bytes, sender: UUID | None
    ) -> tuple[Event, dict[str, Any]]:
        def read() -> tuple[Event, dict[str, Any]]:
            payload = parse_json(body, max_depth=MAX_DEPTH)
            return ingestor.read(headers, payload), payload

        return await self._lanes.run(sender, len(body), read)

    async def _trigger(self, trigger_id: str) -> Trigger | None:
        async with self._db.read() as session:
            return await session.scalar(select(Trigger).filter_by(trigger_id=trigger_id))

    async def _signers(
        self,
        kind: type[ForwarderCredentials],
        headers: Mapping[str, str],
        body: bytes,
        trigger: Trigger | None,
    ) -> list[tuple[Connection, str]]:
        """The connections, with their users, whose secret signed this. A trigger allows only its own."""
        query = select(Connection).filter_by(kind=kind_name(kind))
        async with self._db.read() as session:
            connections = (
                await session.scalars(query.filter_by(id=trigger.connection_id) if trigger else query)
            ).all()
        signers, refusal = [], None
        for connection in connections:
            credentials = self._connections.unseal(connection)
            assert isinstance(credentials, kind)
            try:
                _verify(kind.ingestor, headers, body, self._secrets.accepted(connection, credentials))
                signers.append((connection, credentials.user_id))
            except Unauthenticated as error:
                refusal = error
        if not signers:
            shared = kind.shared_secrets(self._settings)
            if refusal and (trigger or not shared):
                raise refusal
            _verify(kind.ingestor, headers, body, shared)
        return signers

    async def _origin(
        self, tracker: type[TrackerCredentials], connection: Connection, trigger: Trigger | None
    ) -> Origin:
        sites = await self._connections.of_kind(connection.workspace_id, tracker)
        id = trigger.tracker_connection_id if trigger else None
        if id is None and len(sites) == 1:
            (id,) = sites
        return Origin(connection.workspace_id, connection.id, id, tracker, sites[id].site if id else None)


def _verify(ingestor: Ingestor, headers: Mapping[str, str], body: bytes, secrets: list[str]) -> None:
    """Any of the secrets will do. An error refers to the first, which is the current one."""
    current, *older = secrets or [""]
    for secret in older:
        with suppress(Unauthenticated):
            return ingestor.verify(headers, body, secret)
    return ingestor.verify(headers, body, current)
