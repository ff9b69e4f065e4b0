"""Keeps a connection open to each channel that delivers that way, as Slack's Socket Mode does."""

import asyncio
from functools import partial

import structlog
from sqlalchemy import select

from turnout.channels.inbox import ChannelInbox
from turnout.core.db.database import Database
from turnout.core.errors import TurnoutError, Unavailable
from turnout.core.roles.channel import TokenRefused
from turnout.core.roles.credentials import ChannelCredentials
from turnout.core.settings import Settings
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Connection

LOOK_SECONDS = 1
AFTER_REFUSAL_SECONDS = 60

log = structlog.get_logger(__name__)


class Listeners:
    def __init__(
        self, settings: Settings, db: Database, connections: Connections, inbox: ChannelInbox
    ) -> None:
        self._settings = settings
        self._db = db
        self._connections = connections
        self._inbox = inbox

    async def run(self) -> None:
        """Follows the stored connections as they come, change and go."""
        listening: dict[str, asyncio.Task[None]] = {}
        channels = select(Connection).where(Connection.kind.in_(self._connections.kinds(ChannelCredentials)))
        async with asyncio.TaskGroup() as group:
            while True:
                try:
                    async with self._db.read() as session:
                        # Any change to a connection encrypts its secrets again, so the ciphertext shows it.
                        rows = {row.sealed_secrets: row for row in await session.scalars(channels)}
                except Unavailable:
                    pass  # the database layer has logged it
                else:
                    for gone in listening.keys() - rows.keys():
                        listening.pop(gone).cancel()
                    for new in rows.keys() - listening.keys():
                        listening[new] = group.create_task(self._keep_listening(rows[new]))
                await asyncio.sleep(LOOK_SECONDS)

    async def _keep_listening(self, row: Connection) -> None:
        while True:
            pause = self._settings.first_retry_seconds
            try:
                _, credentials = await self._connections.choose(row.workspace_id, ChannelCredentials, row.id)
                if not credentials.listens:
                    return
                channel = await asyncio.to_thread(
                    credentials.channel, self._settings
                )  # it may load a library
                await channel.listen(partial(self._inbox.receive, row.workspace_id, row.id))
            except TurnoutError as error:
                log.warning("A channel cannot be listened to", connection=row.id, because=str(error))
                passes = isinstance(error, Unavailable) and not isinstance(error, TokenRefused)
                pause = getattr(error, "retry_after", None) or (pause if passes else AFTER_REFUSAL_SECONDS)
            except Exception:
                log.exception("Listening to a channel failed, and will be tried again", connection=row.id)
            await asyncio.sleep(pause)
