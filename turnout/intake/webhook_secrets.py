"""A secret cannot change here and at the sender in one instant, so for a while both are accepted."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field

from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Invalid, TurnoutError
from turnout.core.fields import Input, Token, reveal
from turnout.core.roles.credentials import ForwarderCredentials, SenderCredentials, new_secret
from turnout.core.settings import Settings
from turnout.intake.triggers import Triggers, WebhookOptions
from turnout.workspaces.cipher import Cipher
from turnout.workspaces.connections import Connections, ConnectionView
from turnout.workspaces.tables import Connection

_WARNING = Field(None, description="Set if the sender still has to be given the new webhook secret.")


class Rotation(Input):
    secret: Token | None = Field(None, description="Made up if left out, unless the sender issues it.")
    overlap_hours: float = Field(24, ge=0, le=30 * 24, description="How long the old secret still works.")


class Rotated(BaseModel):
    webhook_secret: str | None = Field(description="Only if Turnout made it up, and only this once.")
    old_secret_until: datetime
    warning: str | None = _WARNING


class ChangedConnection(ConnectionView):
    warning: str | None = _WARNING


class WebhookSecrets:
    def __init__(
        self, settings: Settings, db: Database, connections: Connections, triggers: Triggers
    ) -> None:
        self._triggers = triggers
        self._settings = settings
        self._cipher = Cipher(settings.encryption_keys)
        self._db = db
        self._connections = connections

    def accepted(self, row: Connection, credentials: SenderCredentials) -> list[str]:
        """The current one first."""
        own = reveal(credentials.webhook_secret)
        current = [own] if own else credentials.shared_secrets(self._settings)
        if row.sealed_old_webhook_secret and now() < (row.old_webhook_secret_until or now()):
            return [*current, self._cipher.open(row.sealed_old_webhook_secret, row.workspace_id)]
        return current

    async def rotate(self, caller: Caller, connection_id: int, rotation: Rotation) -> Rotated:
        caller.require_admin()
        credentials = await self._connections.credentials(caller.workspace_id, connection_id)
        if not isinstance(credentials, SenderCredentials):
            raise Invalid(f"A {credentials.kind} connection sends no webhooks.")
        if isinstance(credentials, ForwarderCredentials) and not rotation.secret:
            raise Invalid(f"{credentials.title} issues its own secrets. Give the new one as `secret`.")
        new, until = reveal(rotation.secret or new_secret()), now() + timedelta(hours=rotation.overlap_hours)
        await self._connections.update(caller, connection_id, {"webhook_secret": new}, overlap_until=until)
        return Rotated(
            webhook_secret=None if rotation.secret else new,
            old_secret_until=until,
            warning=await self._tell_sender(caller, connection_id),
        )

    async def change_connection(
        self, caller: Caller, connection_id: int, changes: dict[str, Any]
    ) -> ChangedConnection:
        """A webhook secret among the changes is the only one accepted from now on."""
        replaces = "webhook_secret" in changes
        changed = await self._connections.update(
            caller, connection_id, changes, overlap_until=now() if replaces else None
        )
        warning = await self._tell_sender(caller, connection_id) if replaces else None
        return ChangedConnection(**dict(changed), warning=warning)

    async def _tell_sender(self, caller: Caller, connection_id: int) -> str | None:
        """Returns what a person must still do. A failure undoes nothing: the old secret may be leaked."""
        async with self._db.read() as session:
            row = await Connection.find(session, caller.workspace_id, connection_id)
        sender = self._connections.unseal(row)
        if not isinstance(sender, SenderCredentials) or isinstance(sender, ForwarderCredentials):
            return None
        warning = (
            f"{sender.title} has not been given the new webhook secret, and its deliveries will be refused "
            "without it. Enter it there, or register the webhook."
        )
        if not row.registered_at_url:
            return warning
        try:
            options = WebhookOptions(public_url=row.registered_at_url)
            await self._triggers.register_webhook(caller, connection_id, options)
        except TurnoutError as error:
            return f"{warning} {error}"
        return None
