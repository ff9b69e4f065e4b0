import asyncio

from fastapi import APIRouter, Depends, Response

from api.routes.slack import show_manifest
from api.web.pages import PageRoute, Visit, require_admin
from turnout.integrations.slack.credentials import SlackCredentials

router = APIRouter(prefix="/setup/slack", route_class=PageRoute, dependencies=[Depends(require_admin)])


@router.get("")
async def slack(visit: Visit) -> Response:
    app, caller = visit.app, visit.caller
    connections = await app.connections.of_kind(caller.workspace_id, SlackCredentials)
    checks = await asyncio.gather(*(app.setup_checks.connection(caller, id) for id in connections))
    return await visit.show(
        "setup/slack",
        checks=dict(zip(connections, checks, strict=True)),
        manifest=await show_manifest(app, caller, visit.request),
        for_events={
            id: await show_manifest(app, caller, visit.request, id)
            for id, credentials in connections.items()
            if not credentials.listens
        },
        failures=await app.channel_tasks.failures(caller),
    )
