"""A route for each registered service that sends webhooks."""

from inspect import getdoc
from uuid import UUID

from fastapi import APIRouter, BackgroundTasks, Request

from api.dependencies import App, PathId
from turnout.core.roles.credentials import (
    ChannelCredentials,
    ForwarderCredentials,
    TrackerCredentials,
    kind_name,
)
from turnout.core.roles.feed import Event
from turnout.intake.inbox import Receipt
from turnout.services import CONNECTION_KINDS

router = APIRouter(prefix="/api", tags=["Webhooks"])


def _add_tracker(kind: type[TrackerCredentials]) -> None:
    name = kind_name(kind)

    @router.post(
        f"/{name}/webhook/{{connection_id}}", name=f"{name}_webhook", description=getdoc(kind.ingestor)
    )
    async def deliver(app: App, connection_id: PathId, request: Request, later: BackgroundTasks) -> Receipt:
        async def on_event(workspace_id: UUID, site: str, event: Event) -> None:
            """Only the database write delays the response. The rest runs in the background."""
            if event.commented_on:
                later.add_task(app.poller.read_commands, workspace_id, site, event.commented_on)
            if event.pulls:
                due = await app.db.promptly(app.waking.make_due(workspace_id, event.pulls))
                later.add_task(app.waking.wake, due)

        headers, body = request.headers, await request.body()
        return await app.webhooks.from_tracker(kind, connection_id, headers, body, on_event)


def _add_forwarder(kind: type[ForwarderCredentials]) -> None:
    name = kind_name(kind)

    @router.post(f"/{name}/webhook", name=f"{name}_webhook", description=getdoc(kind.ingestor))
    async def deliver(app: App, request: Request) -> Receipt:
        return await app.webhooks.from_forwarder(kind, request.headers, await request.body())


def _add_channel(kind: type[ChannelCredentials]) -> None:
    @router.post(kind.events_path("{connection_id}").removeprefix("/api"), name=f"{kind_name(kind)}_events")
    async def deliver(app: App, connection_id: PathId, request: Request) -> dict[str, str]:
        """Messages and presses of buttons, signed by the service. Each is stored, and answered later."""
        return await app.channel_inbox.deliver(kind, connection_id, request.headers, await request.body())


for each in CONNECTION_KINDS:
    if issubclass(each, TrackerCredentials):
        _add_tracker(each)
    elif issubclass(each, ForwarderCredentials):
        _add_forwarder(each)
    elif issubclass(each, ChannelCredentials):
        _add_channel(each)
