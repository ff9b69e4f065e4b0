import hashlib
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import Field

from turnout.core.caller import Caller, Role
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.fields import MAX_ID, Input, Name, View
from turnout.workspaces.tables import ApiKey, Workspace


class NewKey(Input):
    name: Name
    role: Role = "member"
    rate_per_minute: Annotated[int, Field(ge=1, le=MAX_ID)] | None = None


class KeyView(View):
    id: int
    name: str
    role: Role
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


class ApiKeys:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def create(self, caller: Caller, new: NewKey) -> CreatedKey:
        caller.require_admin()
        key = generate_key()
        row = ApiKey(workspace_id=caller.workspace_id, key_hash=hash_key(key), **new.model_dump())
        async with self._db.write() as session:
            session.add(row)
        return CreatedKey(key=key, **KeyView.model_validate(row).model_dump())

    async def page(self, caller: Caller, paging: Paging) -> Page[KeyView]:
        caller.require_admin()
        async with self._db.read() as session:
            return await read_page(
                session, ApiKey.of(caller.workspace_id), ApiKey.id, paging, KeyView.model_validate
            )

    async def revoke(self, caller: Caller, key_id: int) -> None:
        caller.require_admin()
        async with self._db.write() as session:
            key = await ApiKey.find(session, caller.workspace_id, key_id)
            key.revoked_at = key.revoked_at or now()

    async def set_operator_key(self, caller: Caller, key: str) -> None:
        """Make TURNOUT_ADMIN_KEY work. A new value replaces the old one."""
        name = "TURNOUT_ADMIN_KEY"
        async with self._db.write() as session:
            # API processes that start together take turns.
            await session.get(Workspace, caller.workspace_id, with_for_update={"key_share": True})
            keys = ApiKey.of(caller.workspace_id)
            row = await session.scalar(keys.filter_by(key_hash=hash_key(key)))
            row = row or await session.scalar(keys.filter_by(name=name)) or ApiKey(name=name)
            row.workspace_id, row.key_hash = caller.workspace_id, hash_key(key)
            row.role, row.revoked_at = "admin", None
            session.add(row)
