import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from pydantic import Field, SecretStr, ValidationError
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Invalid, NotConfigured
from turnout.core.fields import describe_errors, reveal
from turnout.core.roles.code_host import CodeHost
from turnout.core.roles.credentials import (
    ChannelCredentials,
    Credentials,
    ForwarderCredentials,
    HostCredentials,
    SenderCredentials,
    TrackerCredentials,
    kind_name,
)
from turnout.core.settings import Settings
from turnout.llm.choice import OwnModel
from turnout.workspaces.breakers import HEALTHY, Breakers
from turnout.workspaces.changes import record
from turnout.workspaces.cipher import Cipher
from turnout.workspaces.findings import Checked, add_health, forget, forget_faults
from turnout.workspaces.tables import Connection, take_turn

MIN_WEBHOOK_SECRET_CHARACTERS = 6

Kind = TypeVar("Kind", bound=Credentials)

_NEVER_SENT = {"webhook_secret", "signing_key"}  # so a new address need not ask for them again
_KEPT_UNLESS_GIVEN = {"browse_url", "commit_name", "commit_email", *_NEVER_SENT} | (
    OwnModel.model_fields.keys() - {"base_url", "api_key", "model"}
)
_ENTER_AGAIN = "was entered for the old address. Enter it again for the new one, or remove it"


class ConnectionView(Checked):
    kind: str
    config: dict[str, Any]
    stored_secrets: list[str] = Field(description="Their names. A change to null removes an optional one.")
    webhook_url: str | None
    polled_at: datetime | None = Field(description="When it last answered a poll for new tickets.")
    paused_until: datetime | None = Field(None, description="Turnout does not call it before then.")
    last_failure: str | None = Field(None, description="Why a call failed, if none has succeeded since.")
    created_at: datetime


class CreatedConnection(ConnectionView):
    webhook_secret: str | None = Field(None, description="Only if Turnout made it up, and only this once.")


async def _require_free_name(session: AsyncSession, row: Connection) -> None:
    """Users choose among named connections, such as databases, by name."""
    if name := row.config.get("name"):
        for other in await session.scalars(Connection.of(row.workspace_id).filter_by(kind=row.kind)):
            if other.id != row.id and other.config["name"].casefold() == name.casefold():
                raise Conflict(f"name: Another connection is named {name} already.")


def _require_strong_secret(credentials: Credentials) -> None:
    """Of a secret that is being entered. A forwarder issues its own."""
    if isinstance(credentials, SenderCredentials) and not isinstance(credentials, ForwarderCredentials):
        secret = reveal(credentials.webhook_secret)
        if secret and len(secret) < MIN_WEBHOOK_SECRET_CHARACTERS:
            raise Invalid(
                f"webhook_secret: must have at least {MIN_WEBHOOK_SECRET_CHARACTERS} characters, "
                "or it could be guessed. Make one with `openssl rand -hex 24`"
            )


def _place(config: dict[str, Any]) -> str | None:
    return config.get("name") or config.get("base_url") or config.get("user_id")


def _label(row: Connection) -> str:
    place = _place(row.config)
    return f"{row.kind} ({place})" if place else row.kind


class Connections:
    def __init__(self, settings: Settings, db: Database, kinds: Sequence[type[Credentials]]) -> None:
        self._kinds = {kind_name(kind): kind for kind in kinds}
        self._settings = settings
        self._public_url = settings.public_url or ""
        self._cipher = Cipher(settings.encryption_keys)
        self._db = db
        self._breakers = Breakers(settings, db)

    def kinds(self, role: type[Kind]) -> dict[str, type[Kind]]:
        """By name, those of a base class such as `TrackerCredentials`."""
        return {name: kind for name, kind in self._kinds.items() if issubclass(kind, role)}

    async def create(self, caller: Caller, credentials: Credentials) -> CreatedConnection:
        caller.require_admin()
        _require_strong_secret(credentials)
        row = Connection(workspace_id=caller.workspace_id, kind=credentials.kind)
        self._store(row, credentials)
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            models = Connection.of(caller.workspace_id).filter_by(kind="model")
            if row.kind == "model" and (other := await session.scalar(models)):
                raise Conflict(
                    f"Connection {other.id} is this workspace's model already. Change or delete it."
                )
            await _require_free_name(session, row)
            session.add(row)
            await session.flush()
            record(session, caller, "created", "connection", row.id, _label(row), after=self._fields(row))
            if isinstance(credentials, SenderCredentials):
                await forget_faults(session, caller.workspace_id, "repository", "trigger")
        created = CreatedConnection(**dict(self._view(row)))
        is_given = "webhook_secret" in credentials.model_fields_set
        if isinstance(credentials, TrackerCredentials) and not is_given:
            created.webhook_secret = reveal(credentials.webhook_secret)
        return created

    async def update(
        self,
        caller: Caller,
        connection_id: int,
        changes: dict[str, Any],
        *,
        overlap_until: datetime | None = None,
    ) -> ConnectionView:
        """A new webhook secret ends all earlier ones, but the last stays good until `overlap_until`."""
        caller.require_admin()
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            row = await Connection.find(session, caller.workspace_id, connection_id, lock=True)
            secrets, kind = self._secrets(row), self._kinds[row.kind]
            changes = dict.fromkeys(kind.superseded_by(changes)) | changes
            try:
                changed = kind.model_validate(row.config | secrets | changes | {"kind": row.kind})
            except ValidationError as error:
                raise Invalid(describe_errors(error.errors())) from None
            carried_over = secrets.keys() - changes.keys() - _NEVER_SENT
            if getattr(changed, "base_url", None) != getattr(self.unseal(row), "base_url", None):
                if carried_over:
                    raise Invalid("; ".join(f"{name}: {_ENTER_AGAIN}" for name in sorted(carried_over)))
                row.registered_at_url = None
            if isinstance(changed, SenderCredentials):
                self._retire_secret(row, changed, overlap_until)
            before = self._fields(row)
            self._store(row, changed)
            for name, value in HEALTHY.items():
                setattr(row, name, value)
            await _require_free_name(session, row)
            after = self._fields(row)
            if before | {"webhook_secret": None} != after | {"webhook_secret": None}:
                await self._forget_findings(session, row)
            record(session, caller, "changed", "connection", row.id, _label(row), before=before, after=after)
        return self._view(row)

    async def put(self, caller: Caller, credentials: Credentials) -> int:
        """Replace the connection to the same place, keeping its finer settings, or else make one."""
        id, _ = await self.at_same_place(caller.workspace_id, credentials)
        if id is None:
            return (await self.create(caller, credentials)).id
        kept = _KEPT_UNLESS_GIVEN - credentials.model_fields_set
        await self.update(caller, id, {name: value for name, value in credentials if name not in kept})
        return id

    async def at_same_place(self, workspace_id: UUID, new: Kind) -> tuple[int, Kind] | tuple[None, None]:
        """The connection that `put` would replace."""
        place = {"base_url", "user_id", "name"}
        for id, known in (await self.of_kind(workspace_id, type(new))).items():
            if new.kind == "model" or known.model_dump(include=place) == new.model_dump(include=place):
                return id, known
        return None, None

    async def get(self, caller: Caller, connection_id: int) -> ConnectionView:
        caller.require_admin()
        async with self._db.read() as session:
            return self._view(await Connection.find(session, caller.workspace_id, connection_id))

    async def page(self, caller: Caller, paging: Paging) -> Page[ConnectionView]:
        caller.require_admin()
        async with self._db.read() as session:
            page = await read_page(
                session, Connection.of(caller.workspace_id), Connection.id, paging, self._view
            )
            await add_health(session, caller.workspace_id, "connection", page.items)
        return page

    async def delete(self, caller: Caller, connection_id: int) -> None:
        caller.require_admin()
        try:
            async with self._db.write() as session:
                row = await Connection.find(session, caller.workspace_id, connection_id, lock=True)
                record(session, caller, "deleted", "connection", row.id, _label(row))
                await self._forget_findings(session, row)
                await session.delete(row)
        except IntegrityError:
            raise Conflict("A trigger or a repository uses this connection. Delete those first.") from None

    async def credentials(
        self, workspace_id: UUID, connection_id: int, *, is_test: bool = False
    ) -> Credentials:
        async with self._db.read() as session:
            credentials = self.unseal(await Connection.find(session, workspace_id, connection_id))
        return credentials.behind(self._breakers.of(connection_id, is_test=is_test))

    async def of_kind(self, workspace_id: UUID, kind: type[Kind]) -> dict[int, Kind]:
        """`kind` may also be a role that several kinds play."""
        kinds = self.kinds(kind)
        async with self._db.read() as session:
            rows = await session.scalars(Connection.of(workspace_id).where(Connection.kind.in_(kinds)))
            return {
                row.id: kinds[row.kind]
                .model_validate(row.config | self._secrets(row))
                .behind(self._breakers.of(row.id))
                for row in rows
            }

    async def choose(
        self, workspace_id: UUID, kind: type[Kind], connection_id: int | None
    ) -> tuple[int, Kind]:
        """The given connection, which must be of this kind; with no id, the only one of the kind."""
        name = " or ".join(self.kinds(kind))
        if connection_id is not None:
            credentials = await self.credentials(workspace_id, connection_id)
            if not isinstance(credentials, kind):
                raise Invalid(f"Connection {connection_id} is of kind {credentials.kind}, not {name}.")
            return connection_id, credentials
        candidates = await self.of_kind(workspace_id, kind)
        if not candidates:
            raise NotConfigured(f"This workspace has no {name} connection. Add one with `turnout setup`.")
        if len(candidates) > 1:
            known = ", ".join(
                f"{_place(each.model_dump()) or each.kind} (id {id})"
                for id, each in sorted(candidates.items())
            )
            raise Invalid(f"This workspace has several {name} connections: {known}. Choose one.")
        return candidates.popitem()

    async def held_secrets(self, workspace_id: UUID) -> list[str]:
        async with self._db.read() as session:
            rows = await session.scalars(Connection.of(workspace_id))
            return [secret for row in rows for secret in self._secrets(row).values()]

    async def host(self, workspace_id: UUID, connection_id: int, full_name: str) -> CodeHost:
        _, credentials = await self.choose(workspace_id, HostCredentials, connection_id)
        return credentials.host(self._settings, full_name)

    def unseal(self, row: Connection) -> Credentials:
        return self._kinds[row.kind].model_validate(row.config | self._secrets(row))

    async def _forget_findings(self, session: AsyncSession, row: Connection) -> None:
        await forget(session, row.workspace_id, "connection", row.id)
        if row.kind in self.kinds(SenderCredentials):
            await forget(session, row.workspace_id, "repository")
            await forget(session, row.workspace_id, "trigger")

    def _secrets(self, row: Connection) -> dict[str, str]:
        return dict(json.loads(self._cipher.open(row.sealed_secrets, row.workspace_id)))

    def _fields(self, row: Connection) -> dict[str, object]:
        secrets = {name: SecretStr(value) for name, value in self._secrets(row).items()}
        return {name: value for name, value in (row.config | secrets).items() if name != "kind"}

    def _retire_secret(self, row: Connection, changed: SenderCredentials, until: datetime | None) -> None:
        old = self._secrets(row).get("webhook_secret")
        # A call that is repeated must not push out the secret which the sender still uses.
        if old != reveal(changed.webhook_secret):
            _require_strong_secret(changed)
            old = old or next(iter(changed.shared_secrets(self._settings)), None)
            row.sealed_old_webhook_secret = (
                self._cipher.seal(old, row.workspace_id) if old and until else None
            )
        row.old_webhook_secret_until = until or row.old_webhook_secret_until

    def _store(self, row: Connection, credentials: Credentials) -> None:
        secrets = {
            name: value.get_secret_value() for name, value in credentials if isinstance(value, SecretStr)
        }
        row.config = credentials.model_dump(exclude=set(secrets), exclude_none=True)
        row.sealed_secrets = self._cipher.seal(json.dumps(secrets), row.workspace_id)

    def _view(self, row: Connection) -> ConnectionView:
        path, stored_secrets = None, []
        with suppress(NotConfigured):  # their key is lost, which a check of the connection says
            stored_secrets = sorted(self._secrets(row))
        if sender := self.kinds(SenderCredentials).get(row.kind):
            path = sender.webhook_path(row.id)
        elif channel := self.kinds(ChannelCredentials).get(row.kind):
            path = channel.events_path(row.id)
        return ConnectionView(
            id=row.id,
            kind=row.kind,
            config=row.config,
            stored_secrets=stored_secrets,
            polled_at=row.polled_at,
            webhook_url=path and self._public_url + path,
            paused_until=row.paused_until if row.paused_until and row.paused_until > now() else None,
            last_failure=row.last_failure,
            created_at=row.created_at,
        )
