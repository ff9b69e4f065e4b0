import hashlib
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import Field, SecretStr
from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller, Role
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict
from turnout.core.fields import MAX_ID, Input, Name, View
from turnout.workspaces.changes import record
from turnout.workspaces.tables import ApiKey, Pass, take_turn

OPERATOR_KEY = "TURNOUT_ADMIN_KEY"


class KeyChanges(Input):
    may_approve: bool


class NewKey(Input):
    name: Name
    role: Role = "member"
    may_approve: bool = Field(False, description="Lets a member approve and reject plans.")
    rate_per_minute: Annotated[int, Field(ge=1, le=MAX_ID)] | None = None


class KeyView(View):
    id: int
    name: str
    role: Role
    may_approve: bool
    rate_per_minute: int | None
    created_at: datetime
    revoked_at: datetime | None


class CreatedKey(KeyView):
    key: str = Field(description="Shown this once.")


def generate_key() -> str:
    return f"turnout_{secrets.token_urlsafe(32)}"


def hash_key(key: str) -> str:
    """A plain hash is enough: keys are random, so there is no dictionary to try."""
    return hashlib.sha256(key.encode()).hexdigest()


async def revoke(session: AsyncSession, caller: Caller, key: ApiKey) -> None:
    if not key.revoked_at:
        key.revoked_at = now()
        record(session, caller, "revoked", "key", key.id, key.name)
    await session.execute(delete(Pass).filter_by(key_hash=key.key_hash))


class ApiKeys:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def create(self, caller: Caller, new: NewKey) -> CreatedKey:
        caller.require_admin()
        key = generate_key()
        row = ApiKey(workspace_id=caller.workspace_id, key_hash=hash_key(key), **new.model_dump())
        row.created_by = caller.user.id
        async with self._db.write() as session:
            session.add(row)
            await session.flush()
            given = new.model_dump(exclude={"name"} if new.may_approve else {"name", "may_approve"})
            record(session, caller, "created", "key", row.id, row.name, after=given)
        return CreatedKey(key=key, **KeyView.model_validate(row).model_dump())

    async def page(self, caller: Caller, paging: Paging) -> Page[KeyView]:
        caller.require_admin()
        async with self._db.read() as session:
            return await read_page(
                session, ApiKey.of(caller.workspace_id), ApiKey.id, paging, KeyView.model_validate
            )

    async def change(self, caller: Caller, key_id: int, changes: KeyChanges) -> KeyView:
        caller.require_admin()
        async with self._db.write() as session:
            key = await ApiKey.find(session, caller.workspace_id, key_id, lock=True)
            before, key.may_approve = {"may_approve": key.may_approve}, changes.may_approve
            record(session, caller, "changed", "key", key.id, key.name, before=before, after=dict(changes))
        return KeyView.model_validate(key)

    async def revoke(self, caller: Caller, key_id: int) -> None:
        caller.require_admin()
        async with self._db.write() as session:
            await revoke(session, caller, await ApiKey.find(session, caller.workspace_id, key_id, lock=True))

    async def works(self, key: str) -> bool:
        async with self._db.read() as session:
            return bool(
                await session.scalar(select(ApiKey.id).filter_by(key_hash=hash_key(key), revoked_at=None))
            )

    async def set_operator_key(self, caller: Caller, key: str) -> bool:
        """Make TURNOUT_ADMIN_KEY work, in place of its earlier value. False if an admin has revoked it."""
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            ours = ApiKey.of(caller.workspace_id).filter_by(
                name=OPERATOR_KEY, created_by=None, revoked_at=None
            )
            earlier = await session.scalar(ours.with_for_update())
            known = await session.scalar(select(ApiKey).filter_by(key_hash=hash_key(key)))
            if known and known.revoked_at:
                return False
            if known:
                await _adopt(session, caller, known, earlier)
            elif earlier:  # the row stays, and so do its conversations
                await session.execute(
                    delete(Pass).where(Pass.key_hash.in_([earlier.key_hash, hash_key(key)]))
                )
                earlier.key_hash = hash_key(key)
                old, new = {"key": SecretStr("")}, {"key": SecretStr(key)}
                record(session, caller, "changed", "key", earlier.id, earlier.name, before=old, after=new)
            else:
                row = ApiKey(
                    workspace_id=caller.workspace_id, name=OPERATOR_KEY, key_hash=hash_key(key), role="admin"
                )
                session.add(row)
                await session.flush()
                record(session, caller, "created", "key", row.id, row.name, after={"role": "admin"})
        return True


async def _adopt(session: AsyncSession, caller: Caller, key: ApiKey, earlier: ApiKey | None) -> None:
    """The operator has named a key that exists."""
    if key.workspace_id != caller.workspace_id:
        raise Conflict(f"{OPERATOR_KEY} is a key of another workspace than the first. Give it a new value.")
    if earlier and earlier is not key:
        await revoke(session, caller, earlier)
    record(
        session,
        caller,
        "changed",
        "key",
        key.id,
        key.name,
        before={"role": key.role},
        after={"role": "admin"},
    )
    key.role = "admin"
