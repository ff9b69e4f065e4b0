from fastapi import APIRouter, Depends, Response

from api.web.pages import PageRoute, Visit, require_admin
from turnout.core.db.paging import Paging
from turnout.core.roles.credentials import (
    HostCredentials,
    TrackerCredentials,
)

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


@router.get("")
async def checklist(visit: Visit) -> Response:
    app, caller = visit.app, visit.caller
    connections = (await app.connections.page(caller, Paging())).items
    return await visit.show(
        "setup/checklist",
        has_model=await app.models.is_set(caller.workspace_id),
        agents=(await app.agents.page(caller, Paging(2))).items,
        kinds={each.kind for each in connections},
        problems=[each.last_failure for each in connections if each.kind == "slack" and each.last_failure],
        trackers=app.connections.kinds(TrackerCredentials),
        hosts=app.connections.kinds(HostCredentials),
        repositories=(await app.repositories.page(caller, Paging(1))).items,
        triggers=(await app.triggers.page(caller, Paging(1))).items,
        runs=(await app.runs.page(caller, Paging(1))).items,
        has_chatted=(await app.chat.conversations(caller, Paging(1))).items,
    )
