"""Browsers' sign-in sessions, and the one-time links that start one."""

import secrets
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from sqlalchemy import Index, Text, delete, select
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.caller import Caller
from turnout.core.db.base import Document, Owned, now
from turnout.core.db.database import Database
from turnout.core.errors import Unauthenticated
from turnout.core.settings import Settings
from turnout.workspaces.keys import hash_key

LINK_MINUTES = 30


class Pass(Owned):
    """A session or a link. It stands for an API key, and ends with it, or else for a person."""

    __tablename__ = "sign_in_passes"
    __table_args__ = (Index(None, "expires_at"),)
    noun = "sign-in"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[Literal["session", "link"]] = mapped_column(Text)
    key_hash: Mapped[str | None]
    person: Mapped[Caller | None] = mapped_column(Document(Caller))
    expires_at: Mapped[datetime]


class Sessions:
    """Only a hash of each token is stored."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self.lifetime = timedelta(hours=settings.session_hours)
        self._db = db

    async def of_key(self, workspace_id: UUID, key: str) -> str:
        return await self._issue(Pass(workspace_id=workspace_id, kind="session", key_hash=hash_key(key)))

    async def of_person(self, person: Caller) -> str:
        return await self._issue(Pass(workspace_id=person.workspace_id, kind="session", person=person))

    async def link(self, workspace_id: UUID, key: str) -> str:
        """A path that signs in once, as the key would."""
        token = await self._issue(Pass(workspace_id=workspace_id, kind="link", key_hash=hash_key(key)))
        return f"/sign-in/link?token={token}"

    async def of_link(self, token: str) -> str:
        unused = delete(Pass).filter_by(token_hash=hash_key(token), kind="link")
        async with self._db.write() as session:
            link = await session.scalar(unused.where(Pass.expires_at > now()).returning(Pass))
        if link is None:
            raise Unauthenticated(
                f"That link has been used, or is more than {LINK_MINUTES} minutes old. Sign in with a key."
            )
        return await self._issue(Pass(workspace_id=link.workspace_id, kind="session", key_hash=link.key_hash))

    async def find(self, token: str) -> Pass | None:
        live = select(Pass).filter_by(token_hash=hash_key(token), kind="session")
        async with self._db.read() as session:
            return await session.scalar(live.where(Pass.expires_at > now()))

    async def end(self, token: str) -> None:
        async with self._db.write() as session:
            await session.execute(delete(Pass).filter_by(token_hash=hash_key(token)))

    async def _issue(self, new: Pass) -> str:
        token = secrets.token_urlsafe(32)
        new.token_hash = hash_key(token)
        new.expires_at = now() + (timedelta(minutes=LINK_MINUTES) if new.kind == "link" else self.lifetime)
        async with self._db.write() as session:
            await session.execute(delete(Pass).where(Pass.expires_at <= now()))
            session.add(new)
        return token
