"""Users from a workspace's single sign-on or from a channel. Turnout learns of each at their first call."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from pydantic import Field
from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller, Role
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Unauthenticated
from turnout.core.fields import Input, View
from turnout.core.roles.channel import Standing
from turnout.workspaces.changes import record
from turnout.workspaces.keys import revoke
from turnout.workspaces.tables import ApiKey, Pass, Person

SEEN_EVERY = timedelta(minutes=5)  # so that a call seldom costs a write
REMOVED = "An admin has removed you from this workspace."


class PersonChanges(Input):
    role: Role | None = Field(None, description="For somebody from a channel. It also lets a guest in.")
    may_approve: bool | None = Field(None, description="Lets a member approve and reject plans.")


class PersonView(View):
    id: int
    user_id: str
    name: str | None
    email: str | None
    role: Role = Field(description="When they were last seen.")
    may_approve: bool
    standing: Standing | None = Field(description="What they are in their channel, if they came through one.")
    is_shut_out: bool = Field(description="A guest or an outsider whom no admin has let in.")
    seen_at: datetime
    removed_at: datetime | None
    keys: list[str] = Field([], description="The keys that they made, and that still work.")


async def has_lost_access(session: AsyncSession, caller: Caller) -> bool:
    """For work that goes on in somebody's name after the call that started it."""
    kind, _, id = caller.user.id.partition(":")
    if kind == "key":
        lost = select(ApiKey.revoked_at).filter_by(id=int(id))
    else:
        lost = select(Person.removed_at).filter_by(workspace_id=caller.workspace_id, user_id=caller.user.id)
    return await session.scalar(lost) is not None


class People:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def admit(self, caller: Caller, *, signing_in: bool = False) -> Caller:
        """Refuses somebody who was removed, whatever their issuer says."""
        query = Person.of(caller.workspace_id).filter_by(user_id=caller.user.id)
        async with self._db.read() as session:
            known = await session.scalar(query)
        if known and known.removed_at:
            raise Unauthenticated(REMOVED)
        caller = replace(caller, may_approve=bool(known and known.may_approve))
        if known and not signing_in and now() - known.seen_at < SEEN_EVERY:
            return caller
        with suppress(IntegrityError):  # another call of theirs has just added them
            async with self._db.write() as session:
                row = await session.scalar(query) or Person(
                    workspace_id=caller.workspace_id, user_id=caller.user.id
                )
                row.name, row.email = caller.user.name or row.name, caller.user.email or row.email
                row.role, row.seen_at = caller.role, now()
                session.add(row)
        return caller

    async def page(self, caller: Caller, paging: Paging) -> Page[PersonView]:
        caller.require_admin()
        async with self._db.read() as session:
            keys = await _live_keys(session, caller)
            people = Person.of(caller.workspace_id)
            return await read_page(session, people, Person.id, paging, lambda row: _view(row, keys))

    async def change(self, caller: Caller, person_id: int, changes: PersonChanges) -> PersonView:
        caller.require_admin()
        async with self._db.write() as session:
            row = await Person.find(session, caller.workspace_id, person_id, lock=True)
            before = _rights(row)
            if changes.role and not row.standing:
                raise Conflict(f"{row.label} comes through single sign-on, which decides their role.")
            if changes.role:
                row.role, row.admitted_as = changes.role, row.standing
            if changes.may_approve is not None:
                row.may_approve = changes.may_approve
            record(session, caller, "changed", "person", row.id, row.label, before=before, after=_rights(row))
            return _view(row, await _live_keys(session, caller))

    async def remove(self, caller: Caller, person_id: int, *, revoke_keys: bool = False) -> PersonView:
        """The keys that they made stay unless asked, since those often serve other people and programs."""
        caller.require_admin()
        async with self._db.write() as session:
            row = await Person.find(session, caller.workspace_id, person_id, lock=True)
            if row.user_id == caller.user.id:
                raise Conflict("You cannot remove yourself. Ask another admin.")
            if not row.removed_at:
                row.removed_at = now()
                record(session, caller, "removed", "person", row.id, row.label)
            await session.execute(delete(Pass).filter_by(workspace_id=row.workspace_id, user_id=row.user_id))
            for key in await _live_keys(session, caller):
                if revoke_keys and key.created_by == row.user_id:
                    await revoke(session, caller, key)
            return _view(row, await _live_keys(session, caller))

    async def restore(self, caller: Caller, person_id: int) -> PersonView:
        """They may sign in again. No session or key comes back."""
        caller.require_admin()
        async with self._db.write() as session:
            row = await Person.find(session, caller.workspace_id, person_id, lock=True)
            if row.removed_at:
                row.removed_at = None
                record(session, caller, "restored", "person", row.id, row.label)
            return _view(row, await _live_keys(session, caller))


async def _live_keys(session: AsyncSession, caller: Caller) -> list[ApiKey]:
    live = ApiKey.of(caller.workspace_id).filter_by(revoked_at=None)
    return list(await session.scalars(live.order_by(ApiKey.id)))


def _rights(row: Person) -> dict[str, object]:
    return {"role": "refused" if row.is_shut_out else row.role, "may_approve": row.may_approve}


def _view(row: Person, keys: list[ApiKey]) -> PersonView:
    theirs = [key.name for key in keys if key.created_by == row.user_id]
    return PersonView.model_validate(row).model_copy(update={"keys": theirs})
