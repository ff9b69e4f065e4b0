from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy.exc import IntegrityError

from turnout.agents.targets import Target
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Invalid, NotConfigured
from turnout.core.fields import BaseUrl, Id, Input, Name, ProjectKey, View
from turnout.core.settings import Settings
from turnout.routing.tables import Trigger, type_is_among
from turnout.workspaces.clients import composio_client, jira_client
from turnout.workspaces.connections import Connections, webhook_path
from turnout.workspaces.credentials import ComposioCredentials, JiraCredentials


class NewTrigger(Target):
    connection_id: Id
    project_key: ProjectKey
    issue_types: Annotated[list[Name], Field(min_length=1, max_length=100)] = Field(
        default=["Bug"], description="* stands for every type."
    )
    trigger_id: Name | None = Field(None, description="Adopts this Composio trigger instead of making one.")
    jira_connection_id: Id | None = Field(None, description="The site whose tickets Composio announces.")


class TriggerView(View):
    id: int
    connection_id: int
    jira_connection_id: int | None
    trigger_id: str | None
    project_key: str
    issue_types: list[str]
    agent_id: int | None
    workflow_id: int | None
    polled_at: datetime | None = Field(description="When Jira last answered a poll for new tickets.")


class WebhookOptions(Input):
    public_url: BaseUrl | None = Field(
        None, description="Where Turnout is reached. Default: TURNOUT_PUBLIC_URL."
    )
    replace: bool = Field(False, description="Take over a Composio project that delivers elsewhere.")


class Webhook(BaseModel):
    url: str


class Triggers:
    """Which tickets go where, and getting Jira or Composio to announce them."""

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
            place = {"connection_id": new.connection_id, "project_key": new.project_key}
            siblings = (await session.scalars(Trigger.of(caller.workspace_id).filter_by(**place))).all()
        rival = next((each for each in siblings if _take_same_tickets(each, new)), None)
        if rival and not replace and not _same_wish(rival, new):
            raise Conflict(f"Trigger {rival.id} takes those tickets already. Delete it first.")

        values = new.model_dump()
        if isinstance(source, ComposioCredentials):
            values["jira_connection_id"] = await self._site_behind_composio(caller, new)
            if not new.trigger_id:
                values["trigger_id"] = rival.trigger_id if rival else await self._subscribe(source, new)
        elif not isinstance(source, JiraCredentials):
            raise Invalid(f"A trigger needs a Jira or Composio connection, and this one is {source.kind}.")
        elif new.trigger_id or new.jira_connection_id not in (None, new.connection_id):
            raise Invalid("trigger_id and jira_connection_id are for Composio connections.")
        else:
            values["jira_connection_id"] = new.connection_id

        try:
            async with self._db.write() as session:
                row = await session.merge(
                    Trigger(id=rival and rival.id, workspace_id=caller.workspace_id, **values)
                )
        except IntegrityError:
            raise Conflict(f"Composio trigger {values['trigger_id']} is in use already.") from None
        return TriggerView.model_validate(row)

    async def page(self, caller: Caller, paging: Paging) -> Page[TriggerView]:
        caller.require_admin()
        query = Trigger.of(caller.workspace_id)
        async with self._db.read() as session:
            return await read_page(session, query, Trigger.id, paging, TriggerView.model_validate)

    async def delete(self, caller: Caller, id: int, *, keep_remote: bool = False) -> None:
        caller.require_admin()
        async with self._db.read() as session:
            trigger = await Trigger.find(session, caller.workspace_id, id)
        source = await self._connections.credentials(caller.workspace_id, trigger.connection_id)
        if isinstance(source, ComposioCredentials) and trigger.trigger_id and not keep_remote:
            await composio_client(self._settings, source).delete_trigger(trigger.trigger_id)
        async with self._db.write() as session:
            await session.delete(await Trigger.find(session, caller.workspace_id, id))

    async def register_webhook(self, caller: Caller, connection_id: int, options: WebhookOptions) -> Webhook:
        """Have the connection's service deliver to Turnout. Safe to repeat."""
        caller.require_admin()
        source = await self._connections.credentials(caller.workspace_id, connection_id)
        public_url = options.public_url or self._settings.public_url
        if not public_url:
            raise NotConfigured(
                "Give public_url, or set TURNOUT_PUBLIC_URL, so that deliveries find Turnout."
            )
        url = f"{public_url}{webhook_path(source.kind, connection_id)}"
        if isinstance(source, JiraCredentials):
            secret = source.webhook_secret.get_secret_value()
            await jira_client(self._settings, source).ensure_webhook(url=url, secret=secret)
        elif isinstance(source, ComposioCredentials):
            composio = composio_client(self._settings, source)
            current = await composio.webhook_url()
            if current not in (None, url) and not options.replace:
                raise Conflict(f"This Composio project delivers to {current}, and can have only one address.")
            secret = await composio.set_webhook_url(url)
            await self._connections.update(caller, connection_id, {"webhook_secret": secret})
        else:
            raise Invalid(f"A {source.kind} connection sends no webhooks.")
        return Webhook(url=url)

    async def _subscribe(self, source: ComposioCredentials, new: NewTrigger) -> str:
        composio = composio_client(self._settings, source)
        return await composio.create_trigger(user_id=source.user_id, project_key=new.project_key)

    async def _site_behind_composio(self, caller: Caller, new: NewTrigger) -> int | None:
        try:
            id, _ = await self._connections.choose(
                caller.workspace_id, JiraCredentials, new.jira_connection_id
            )
        except NotConfigured:
            return None  # an agent needs no Jira, and a triage looks again when it starts
        return id


def _take_same_tickets(trigger: Trigger, new: NewTrigger) -> bool:
    if trigger.trigger_id:  # Composio does not say a ticket's type
        return new.trigger_id in (None, trigger.trigger_id)
    return "*" in new.issue_types or any(type_is_among(each, trigger.issue_types) for each in new.issue_types)


def _same_wish(trigger: Trigger, new: NewTrigger) -> bool:
    return all(
        getattr(trigger, name) == getattr(new, name) for name in ("agent_id", "workflow_id", "issue_types")
    )
