from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from api.dependencies import App, Who
from turnout.core.fields import MAX_ID
from turnout.integrations.slack.credentials import SlackCredentials
from turnout.integrations.slack.manifest import manifest

router = APIRouter(prefix="/api/slack", tags=["Set-up"])


@router.get("/manifest")
async def show_manifest(
    app: App,
    caller: Who,
    request: Request,
    connection_id: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None,
) -> dict[str, Any]:
    """To make the Slack app from. It uses Socket Mode, or with `connection_id` the Events API."""
    caller.require_admin()
    if connection_id is None:
        return manifest(None)
    await app.connections.choose(caller.workspace_id, SlackCredentials, connection_id)
    origin = app.settings.public_url or str(request.base_url).rstrip("/")
    return manifest(origin + SlackCredentials.events_path(connection_id))
