from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, computed_field
from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.targets import Target
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Invalid, NotConfigured
from turnout.core.fields import BaseUrl, Id, Input, Name, ProjectKey, View, reveal, split_at_commas
from turnout.core.roles.credentials import ForwarderCredentials, SenderCredentials, TrackerCredentials
from turnout.core.roles.tracker import takes_type
from turnout.core.settings import Settings
from turnout.routing.tables import Trigger
from turnout.workspaces.changes import Verb, record
from turnout.workspaces.connections import Connections
from turnout.workspaces.findings import Checked, add_health, forget, forget_faults
from turnout.workspaces.tables import Connection, Repository, take_turn


class NewTrigger(Target):
    connection_id: Id
    project_key: ProjectKey = Field(description="Such as PILOT, or owner/name for a repository's issues.")
    issue_types: Annotated[
        list[Name], Field(min_length=1, max_length=100), BeforeValidator(split_at_commas)
    ] = Field(default=["Bug"], description="Types, or an issue's labels. * stands for every type.")
    trigger_id: Name | None = Field(None, description="Adopts this Composio trigger instead of making one.")
    jira_connection_id: Id | None = Field(None, description="The site whose tickets Composio announces.")


class TriggerView(View, Checked):
    connection_id: int
    tracker_connection_id: int | None
    trigger_id: str | None
    project_key: str
    issue_types: list[str]
    agent_id: int | None
    workflow_id: int | None
    polled_at: datetime | None = Field(description="When the tracker last answered a poll for new tickets.")

    @computed_field(description="The same as tracker_connection_id.")  # type: ignore[prop-decorator]
    @property
    def jira_connection_id(self) -> int | None:
        return self.tracker_connection_id


class WebhookOptions(Input):
    public_url: BaseUrl | None = Field(
        None, description="Where the service can reach Turnout. Default: TURNOUT_PUBLIC_URL."
    )
    replace: bool = Field(False, description="Take over a Composio project that delivers elsewhere.")


class Webhook(BaseModel):
    url: str


class Triggers:
    """Which tickets go where, and getting a tracker or a forwarder to announce them."""

    def __init__(self, settings: Settings, db: Database, connections: Connections) -> None:
        self._settings = settings
        self._db = db
        self._connections = connections

    async def create(self, caller: Caller, new: NewTrigger, *, replace: bool = False) -> TriggerView:
        """Asking twice gives the same trigger. With `replace`, one that takes the same tickets is changed."""
        caller.require_admin()
        source = await self._connections.credentials(caller.workspace_id, new.connection_id)
        async with self._db.read() as session:
            await new.find(session, caller.workspace_id)
            rival = await _rival(session, caller, new, replace=replace)

        values = new.model_dump(exclude={"jira_connection_id"})
        if isinstance(source, ForwarderCredentials):
            values["tracker_connection_id"] = await self._tracker_behind(source, caller, new)
            if not new.trigger_id:
                values["trigger_id"] = (
                    rival.trigger_id if rival else await source.subscribe(self._settings, new.project_key)
                )
        elif not isinstance(source, TrackerCredentials):
            senders = " or ".join(each.title for each in self._connections.kinds(SenderCredentials).values())
            raise Invalid(f"A trigger needs a {senders} connection, and this one is {source.kind}.")
        elif new.trigger_id or new.jira_connection_id not in (None, new.connection_id):
            raise Invalid(f"A {source.title} connection takes no trigger_id or jira_connection_id.")
        else:
            source.require_project(new.project_key)
            values["tracker_connection_id"] = new.connection_id

        try:
            async with self._db.write() as session:
                await take_turn(session, caller.workspace_id)
                rival = await _rival(session, caller, new, replace=replace)
                before = {name: getattr(rival, name) for name in values} if rival else None
                row = await session.merge(
                    Trigger(id=rival and rival.id, workspace_id=caller.workspace_id, **values)
                )
                await session.flush()
                await forget(session, caller.workspace_id, "trigger", row.id)
                await forget_faults(session, caller.workspace_id, "repository")
                verb: Verb = "changed" if rival else "created"
                record(session, caller, verb, "trigger", row.id, row.project_key, before=before, after=values)
        except IntegrityError:
            raise Conflict(f"The trigger {values['trigger_id']} is in use already.") from None
        return TriggerView.model_validate(row)

    async def page(self, caller: Caller, paging: Paging) -> Page[TriggerView]:
        caller.require_admin()
        query = Trigger.of(caller.workspace_id)
        async with self._db.read() as session:
            page = await read_page(session, query, Trigger.id, paging, _view)
            await add_health(session, caller.workspace_id, "trigger", page.items)
        return page

    async def delete(self, caller: Caller, id: int, *, keep_remote: bool = False) -> None:
        caller.require_admin()
        async with self._db.read() as session:
            trigger = await Trigger.find(session, caller.workspace_id, id)
        source = await self._connections.credentials(caller.workspace_id, trigger.connection_id)
        if isinstance(source, ForwarderCredentials) and trigger.trigger_id and not keep_remote:
            await source.unsubscribe(self._settings, trigger.trigger_id)
        async with self._db.write() as session:
            await session.delete(await Trigger.find(session, caller.workspace_id, id, lock=True))
            await forget(session, caller.workspace_id, "trigger", id)
            record(session, caller, "deleted", "trigger", id, trigger.project_key)

    async def register_webhook(self, caller: Caller, connection_id: int, options: WebhookOptions) -> Webhook:
        """Have the connection's service deliver to Turnout. Safe to repeat."""
        caller.require_admin()
        source = await self._connections.credentials(caller.workspace_id, connection_id)
        public_url = options.public_url or self._settings.public_url
        if not public_url:
            raise NotConfigured(
                "public_url: a webhook needs the address at which the service can reach Turnout. "
                "Give it here, or set TURNOUT_PUBLIC_URL. Polling needs none."
            )
        if not isinstance(source, TrackerCredentials | ForwarderCredentials):
            raise Invalid(f"A {source.kind} connection sends no webhooks.")
        url = public_url + source.webhook_path(connection_id)
        if isinstance(source, ForwarderCredentials):
            issued = await source.register_webhook(self._settings, url, replace=options.replace)
            await self._connections.update(caller, connection_id, {"webhook_secret": issued})
        else:
            # A connection that was stored with no secret has just had one made up.
            secret = reveal(source.webhook_secret) or ""
            await self._connections.update(caller, connection_id, {"webhook_secret": secret})
            watched = select(Trigger.project_key).filter_by(connection_id=connection_id).distinct()
            hosted = select(Repository.full_name).filter_by(connection_id=connection_id)
            async with self._db.read() as session:
                projects = sorted(await session.scalars(watched))
                repositories = list(await session.scalars(hosted))
            feed = source.feed(self._settings)
            await feed.register_webhook(projects, repositories=repositories, url=url, secret=secret)
            async with self._db.write() as session:
                await session.execute(
                    update(Connection).filter_by(id=connection_id).values(registered_at_url=public_url)
                )
        return Webhook(url=url)

    async def _tracker_behind(
        self, source: ForwarderCredentials, caller: Caller, new: NewTrigger
    ) -> int | None:
        kind = self._connections.kinds(TrackerCredentials)[source.tracker_kind]
        kind.require_project(new.project_key)
        try:
            id, _ = await self._connections.choose(caller.workspace_id, kind, new.jira_connection_id)
        except NotConfigured:
            return None  # an agent needs no tracker, and a triage looks again when it starts
        return id


def _view(row: Trigger) -> TriggerView:
    return TriggerView.model_validate(row).model_copy(update={"health": row.poll_failure})


async def _rival(session: AsyncSession, caller: Caller, new: NewTrigger, *, replace: bool) -> Trigger | None:
    place = {"connection_id": new.connection_id, "project_key": new.project_key}
    siblings = await session.scalars(Trigger.of(caller.workspace_id).filter_by(**place))
    rival = next((each for each in siblings if _take_same_tickets(each, new)), None)
    if rival and not replace and not _same_target(rival, new):
        raise Conflict(f"Trigger {rival.id} takes those tickets already. Delete it first.")
    return rival


def _take_same_tickets(trigger: Trigger, new: NewTrigger) -> bool:
    if trigger.trigger_id:  # a forwarder does not say a ticket's type
        return new.trigger_id in (None, trigger.trigger_id)
    return "*" in new.issue_types or takes_type(trigger.issue_types, new.issue_types)


def _same_target(trigger: Trigger, new: NewTrigger) -> bool:
    return all(
        getattr(trigger, name) == getattr(new, name) for name in ("agent_id", "workflow_id", "issue_types")
    )
