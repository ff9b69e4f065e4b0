from typing import Literal, get_args

from fastapi import APIRouter, Depends, Response

from api.dependencies import Admitted, Paged
from api.web.pages import PageRoute, Visit, require_admin
from turnout.workspaces.changes import Kind

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


@router.get("/people")
async def people(visit: Visit, paging: Paged) -> Response:
    return await visit.show("setup/people", page=await visit.app.people.page(visit.caller, paging))


@router.get("/sessions")
async def sessions(visit: Visit, admission: Admitted, paging: Paged) -> Response:
    page = await visit.app.authenticator.sessions.page(visit.caller, paging)
    return await visit.show("setup/sessions", page=page, this_one=admission.session_id)


@router.get("/changes")
async def changes(visit: Visit, paging: Paged, kind: Kind | Literal[""] = "") -> Response:
    page = await visit.app.changes.page(visit.caller, paging, kind or None)
    return await visit.show("setup/changes", page=page, kinds=get_args(Kind))
