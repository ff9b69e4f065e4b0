"""Finds out whose a delivery is and whether it is genuine, then hands it to the inbox."""

from collections.abc import Mapping
from contextlib import suppress

import structlog
from sqlalchemy import bindparam, select

from turnout.core.db.database import Database
from turnout.core.errors import Invalid, Unauthenticated
from turnout.core.loose_json import parse_json
from turnout.intake.inbox import Inbox, Origin, Receipt
from turnout.intake.ingestor import Event, Ingestor
from turnout.integrations.composio.ingestor import ComposioIngestor
from turnout.integrations.jira.ingestor import JiraIngestor
from turnout.routing.tables import Trigger
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import ComposioCredentials, JiraCredentials
from turnout.workspaces.tables import Connection
from turnout.workspaces.webhook_secrets import WebhookSecrets

MAX_DEPTH = 100
_CONNECTION = select(Connection).where(Connection.id == bindparam("id"))  # built once, for speed

log = structlog.get_logger(__name__)


class Webhooks:
    def __init__(self, db: Database, connections: Connections, secrets: WebhookSecrets, inbox: Inbox) -> None:
        self._secrets = secrets
        self._db = db
        self._connections = connections
        self._inbox = inbox
        self._jira = JiraIngestor()
        self._composio = ComposioIngestor()

    async def from_jira(self, connection_id: int, headers: Mapping[str, str], body: bytes) -> Receipt:
        async with self._db.read() as session:
            connection = await session.scalar(_CONNECTION, {"id": connection_id})
        site = connection and self._connections.unseal(connection)
        if connection is None or not isinstance(site, JiraCredentials):
            raise Unauthenticated("No Jira connection has this webhook address.")
        _verify(self._jira, headers, body, self._secrets.accepted(connection, site))
        payload = parse_json(body, max_depth=MAX_DEPTH)
        origin = Origin(
            connection.workspace_id, connection.id, jira_connection_id=connection.id, site=site.site
        )
        return await self._inbox.store(origin, self._jira.read(headers, payload), payload)

    async def from_composio(self, headers: Mapping[str, str], body: bytes) -> Receipt:
        """One address serves every workspace, so the body must be read to learn whose secret applies."""
        try:
            payload = parse_json(body, max_depth=MAX_DEPTH)
        except Invalid:
            await self._composio_signers(headers, body, None)
            raise
        event = self._composio.read(headers, payload)
        async with self._db.read() as session:
            trigger = await session.scalar(select(Trigger).filter_by(trigger_id=event.trigger_id or ""))
        signers = await self._composio_signers(headers, body, trigger)
        owners = [connection for connection, user_id in signers if event.user_id in (None, user_id)]

        if trigger and not owners:
            # It may be someone else's ticket, so nothing of it is kept.
            reason = "The delivery is for another Composio user than the connection's."
            stranger = Event(**dict(event) | {"ticket": None, "ignored_because": reason})
            return await self._inbox.store(Origin(trigger.workspace_id, trigger.connection_id), stranger, {})
        if len(owners) != 1 or not (trigger or event.user_id):
            log.warning("A Composio delivery belongs to no workspace", trigger_id=event.trigger_id)
            return Receipt(status="ignored", reason="No workspace has this delivery's trigger or user.")
        return await self._inbox.store(await self._composio_origin(owners[0], trigger), event, payload)

    async def _composio_signers(
        self, headers: Mapping[str, str], body: bytes, trigger: Trigger | None
    ) -> list[tuple[Connection, str]]:
        """The connections, with their users, whose secret signed this. A trigger allows only its own."""
        query = select(Connection).filter_by(kind="composio")
        async with self._db.read() as session:
            connections = (
                await session.scalars(query.filter_by(id=trigger.connection_id) if trigger else query)
            ).all()
        signers = []
        refusal = Unauthenticated("No Composio webhook secret is set. Set COMPOSIO_WEBHOOK_SECRET.")
        for connection in connections:
            credentials = self._connections.unseal(connection)
            assert isinstance(credentials, ComposioCredentials)
            try:
                _verify(self._composio, headers, body, self._secrets.accepted(connection, credentials))
                signers.append((connection, credentials.user_id))
            except Unauthenticated as error:
                refusal = error
        if not signers:
            if trigger or not self._secrets.shared:
                raise refusal
            _verify(self._composio, headers, body, self._secrets.shared)
        return signers

    async def _composio_origin(self, connection: Connection, trigger: Trigger | None) -> Origin:
        sites = await self._connections.of_kind(connection.workspace_id, JiraCredentials)
        jira_id = trigger.jira_connection_id if trigger else None
        if jira_id is None and len(sites) == 1:
            (jira_id,) = sites
        site = sites[jira_id].site if jira_id else None
        return Origin(connection.workspace_id, connection.id, jira_connection_id=jira_id, site=site)


def _verify(ingestor: Ingestor, headers: Mapping[str, str], body: bytes, secrets: list[str]) -> None:
    """Any of the secrets will do. A refusal speaks of the first, which is the current one."""
    current, *older = secrets or [""]
    for secret in older:
        with suppress(Unauthenticated):
            return ingestor.verify(headers, body, secret)
    return ingestor.verify(headers, body, current)
