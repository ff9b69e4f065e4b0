from contextlib import suppress
from datetime import datetime
from uuid import UUID

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError

from turnout.agents.tables import BUG_TRIAGE, Agent, Workflow
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.errors import Conflict, Invalid, NotFound
from turnout.core.fields import Input, Name, View, checked
from turnout.workspaces.changes import record
from turnout.workspaces.oidc import SignIn
from turnout.workspaces.routing_state import RoutingState
from turnout.workspaces.tables import Pass, Workspace


class NewWorkspace(Input):
    name: Name
    sign_in: SignIn | None = None


class WorkspaceView(View):
    id: UUID
    name: str
    issuer: str | None
    organization: str | None
    created_at: datetime


def _bind(workspace: Workspace, sign_in: SignIn) -> None:
    workspace.sign_in = sign_in
    workspace.issuer, workspace.organization = sign_in.issuer.rstrip("/"), sign_in.organization


class Workspaces:
    """For the operator's commands. No HTTP route uses this."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def create(self, new: NewWorkspace) -> WorkspaceView:
        workspace = Workspace(name=new.name)
        if new.sign_in:
            _bind(workspace, new.sign_in)
        try:
            async with self._db.write() as session:
                session.add(workspace)
                await session.flush()
                session.add(Workflow(workspace_id=workspace.id, slug=BUG_TRIAGE, name="Jira Bug Triage"))
                session.add_all([Agent.default_for(workspace.id), RoutingState(workspace_id=workspace.id)])
        except IntegrityError:
            also = " or is bound to that organisation" if new.sign_in else ""
            raise Conflict(f"Another workspace is named {new.name!r}{also}.") from None
        return WorkspaceView.model_validate(workspace)

    async def change_sign_in(self, caller: Caller, changes: dict[str, object]) -> SignIn:
        """A change ends the sessions that came through the issuer, since their roles may no longer hold."""
        try:
            async with self._db.write() as session:
                workspace = await session.get_one(Workspace, caller.workspace_id)
                before = dict(workspace.sign_in or {})
                if not (before or {"issuer", "organization"} <= changes.keys()):
                    raise Invalid(f"{workspace.name} has no issuer yet. Give --issuer and --organization.")
                sign_in = checked(SignIn, **before | changes)
                if sign_in != workspace.sign_in:
                    people = delete(Pass).filter_by(workspace_id=workspace.id, key_hash=None)
                    await session.execute(people)
                    _bind(workspace, sign_in)
                    record(
                        session,
                        caller,
                        "changed",
                        "sign_in",
                        None,
                        sign_in.issuer,
                        before=before,
                        after=dict(sign_in),
                    )
        except IntegrityError:
            raise Conflict("Another workspace is bound to that organisation.") from None
        return sign_in

    async def all(self) -> list[WorkspaceView]:
        async with self._db.read() as session:
            rows = await session.scalars(select(Workspace).order_by(Workspace.created_at))
            return [WorkspaceView.model_validate(row) for row in rows]

    async def first(self) -> WorkspaceView:
        """The oldest workspace, made now if there is none."""
        if not await self.all():
            with suppress(Conflict):  # another process that is starting has just made it
                await self.create(NewWorkspace(name="default"))
        return (await self.all())[0]

    async def operator_of(self, name_or_id: str | None) -> Caller:
        """An admin of the named workspace; with no name, of the only one."""
        workspaces = await self.all() or [await self.first()]
        named = [each for each in workspaces if name_or_id in (None, each.name, str(each.id))]
        choices = ", ".join(each.name for each in workspaces)
        if not named:
            raise NotFound(f"No workspace is named {name_or_id!r}. There are: {choices}.")
        if len(named) > 1:
            raise Invalid(f"Name a workspace with --workspace. There are: {choices}.")
        return Caller.operator(named[0].id)
