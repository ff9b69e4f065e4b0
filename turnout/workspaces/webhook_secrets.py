"""A secret cannot change here and at the sender in one instant, so for a while both are accepted."""

import secrets
from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Invalid
from turnout.core.fields import Input, Token, reveal
from turnout.core.roles.credentials import ForwarderCredentials, SenderCredentials
from turnout.core.settings import Settings
from turnout.workspaces.cipher import Cipher
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Connection


class Rotation(Input):
    secret: Token | None = Field(None, description="Made up if left out, unless the sender issues it.")
    overlap_hours: float = Field(24, ge=0, le=30 * 24, description="How long the old secret still works.")


class Rotated(BaseModel):
    webhook_secret: str | None = Field(description="Only if Turnout made it up, and only this once.")
    old_secret_until: datetime


class WebhookSecrets:
    def __init__(self, settings: Settings, db: Database, connections: Connections) -> None:
        self._settings = settings
        self._cipher = Cipher(settings.encryption_keys)
        self._db = db
        self._connections = connections

    def accepted(self, row: Connection, credentials: SenderCredentials) -> list[str]:
        """The current one first."""
        current = self._current(credentials)
        if row.sealed_old_webhook_secret and now() < (row.old_webhook_secret_until or now()):
            return [*current, self._cipher.open(row.sealed_old_webhook_secret, row.workspace_id)]
        return current

    async def rotate(self, caller: Caller, connection_id: int, rotation: Rotation) -> Rotated:
        caller.require_admin()
        until = now() + timedelta(hours=rotation.overlap_hours)
        async with self._db.write() as session:
            row = await Connection.find(session, caller.workspace_id, connection_id, lock=True)
            credentials = self._connections.unseal(row)
            if not isinstance(credentials, SenderCredentials):
                raise Invalid(f"A {row.kind} connection sends no webhooks.")
            if isinstance(credentials, ForwarderCredentials) and not rotation.secret:
                raise Invalid(f"{credentials.title} issues its own secrets. Give the new one as `secret`.")
            new = reveal(rotation.secret) or secrets.token_urlsafe(32)
            # A call that is repeated must not push out the secret which the sender still uses.
            if (old := self._current(credentials)) and old[0] != new:
                row.sealed_old_webhook_secret = self._cipher.seal(old[0], row.workspace_id)
            row.old_webhook_secret_until = until
        await self._connections.update(caller, connection_id, {"webhook_secret": new})
        return Rotated(webhook_secret=None if rotation.secret else new, old_secret_until=until)

    def _current(self, credentials: SenderCredentials) -> list[str]:
        own = reveal(credentials.webhook_secret)
        return [own] if own else credentials.shared_secrets(self._settings)
