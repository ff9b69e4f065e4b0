"""Browsers' sign-in sessions, and the one-time links that start one."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import Select, delete, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller, Role
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import NotFound, Unauthenticated
from turnout.core.settings import Settings
from turnout.workspaces.changes import record
from turnout.workspaces.keys import hash_key
from turnout.workspaces.tables import ApiKey, Pass

LINK_MINUTES = 30
MAX_CLAIMED_CHARACTERS = 300


@dataclass(frozen=True)
class Device:
    address: str | None = None
    user_agent: str | None = None


UNKNOWN = Device()


class SessionView(BaseModel):
    id: int
    user_id: str
    name: str = Field(description="The person's, or the key's.")
    role: Role
    address: str | None = Field(description="Where it was started from.")
    user_agent: str | None
    created_at: datetime
    expires_at: datetime


class Sessions:
    """Only a hash of each token is stored."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self.lifetime = timedelta(hours=settings.session_hours)
        self._db = db

    async def of_key(self, workspace_id: UUID, key: str, device: Device = UNKNOWN) -> str:
        new = Pass(workspace_id=workspace_id, kind="session", key_hash=hash_key(key))
        return await self._issue(new, device)

    async def of_person(self, person: Caller, device: Device = UNKNOWN) -> str:
        """Their other sessions end if the issuer has changed their role since."""
        theirs = {"workspace_id": person.workspace_id, "user_id": person.user.id}
        async with self._db.write() as session:
            for other in await session.scalars(select(Pass).filter_by(**theirs)):
                if other.person and other.person.role != person.role:
                    await session.delete(other)
        return await self._issue(Pass(kind="session", person=person, **theirs), device)

    async def link(self, workspace_id: UUID, key: str) -> str:
        """A path that signs in once, as the key would."""
        token = await self._issue(Pass(workspace_id=workspace_id, kind="link", key_hash=hash_key(key)))
        return f"/sign-in/link?token={token}"

    async def of_link(self, token: str, device: Device = UNKNOWN) -> str:
        unused = delete(Pass).filter_by(token_hash=hash_key(token), kind="link")
        async with self._db.write() as session:
            link = await session.scalar(unused.where(Pass.expires_at > now()).returning(Pass))
        if link is None:
            raise Unauthenticated(
                f"That link has been used, or is more than {LINK_MINUTES} minutes old. Sign in with a key."
            )
        new = Pass(workspace_id=link.workspace_id, kind="session", key_hash=link.key_hash)
        return await self._issue(new, device)

    async def find(self, token: str) -> Pass | None:
        async with self._db.read() as session:
            return await session.scalar(_live().filter_by(token_hash=hash_key(token)))

    async def end(self, token: str) -> None:
        async with self._db.write() as session:
            await session.execute(delete(Pass).filter_by(token_hash=hash_key(token)))

    async def page(self, caller: Caller, paging: Paging) -> Page[SessionView]:
        caller.require_admin()
        async with self._db.read() as session:
            keys = await _keys(session, caller)
            return await read_page(
                session, _in_use(caller), Pass.id, paging, lambda row: _view(row, keys), newest_first=True
            )

    async def revoke(self, caller: Caller, session_id: int) -> None:
        """Whoever held it can sign in again, unless their key is revoked or they are removed."""
        caller.require_admin()
        async with self._db.write() as session:
            if not (row := await session.scalar(_in_use(caller).filter_by(id=session_id))):
                raise NotFound(f"This workspace has no session with id {session_id}. It may have ended.")
            record(session, caller, "ended", "session", row.id, _view(row, await _keys(session, caller)).name)
            await session.delete(row)

    async def _issue(self, new: Pass, device: Device = UNKNOWN) -> str:
        token = secrets.token_urlsafe(32)
        new.token_hash = hash_key(token)
        new.expires_at = now() + (timedelta(minutes=LINK_MINUTES) if new.kind == "link" else self.lifetime)
        new.address = device.address and device.address[:MAX_CLAIMED_CHARACTERS]
        new.user_agent = device.user_agent and device.user_agent[:MAX_CLAIMED_CHARACTERS]
        async with self._db.write() as session:
            await session.execute(delete(Pass).where(Pass.expires_at <= now()))
            session.add(new)
        return token


def _live() -> Select[Pass]:
    return select(Pass).filter_by(kind="session").where(Pass.expires_at > now())


def _in_use(caller: Caller) -> Select[Pass]:
    keys = select(ApiKey.key_hash).filter_by(workspace_id=caller.workspace_id, revoked_at=None)
    ours = _live().filter_by(workspace_id=caller.workspace_id)
    return ours.where(Pass.key_hash.is_(None) | Pass.key_hash.in_(keys))


async def _keys(session: AsyncSession, caller: Caller) -> dict[str | None, ApiKey]:
    return {key.key_hash: key for key in await session.scalars(ApiKey.of(caller.workspace_id))}


def _view(row: Pass, keys: dict[str | None, ApiKey]) -> SessionView:
    holder = row.person or keys[row.key_hash].holder
    return SessionView(
        id=row.id,
        user_id=holder.user.id,
        name=holder.user.label,
        role=holder.role,
        address=row.address,
        user_agent=row.user_agent,
        created_at=row.created_at,
        expires_at=row.expires_at,
    )
