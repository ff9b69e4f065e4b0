from fastapi import APIRouter, Depends, Response

from api.dependencies import Paged, PathId
from api.web.filters import label
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, Visitor, require_admin
from turnout.core.db.paging import Paging
from turnout.core.errors import NotFound
from turnout.core.roles.credentials import (
    Credentials,
    kind_name,
)
from turnout.services import CONNECTION_KINDS

_KINDS = {kind_name(shape): shape for shape in CONNECTION_KINDS}

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


async def connection_names(visit: Visitor, role: type[Credentials]) -> dict[int, str]:
    kinds = visit.app.connections.kinds(role)
    return {
        each.id: f"{label(each.kind)} ({each.config.get('base_url') or each.config.get('user_id')})"
        for each in (await visit.app.connections.page(visit.caller, Paging())).items
        if each.kind in kinds
    }


@router.get("/connections")
async def connections(visit: Visit, paging: Paged) -> Response:
    page = await visit.app.connections.page(visit.caller, paging)
    return await visit.show("setup/connections", page=page, kinds=_KINDS)


@router.get("/connections/new/{kind}")
async def new_connection(visit: Visit, kind: str) -> Response:
    if kind not in _KINDS:
        raise NotFound(f"The kinds of connection are: {', '.join(_KINDS)}.")
    return await visit.form(
        f"New connection: {label(kind)}",
        "POST /api/connections",
        lead="Secrets are stored encrypted, and never shown again.",
        reveal="webhook_secret",
        go="/setup/slack" if kind == "slack" else "/setup/connections",
        controls=controls(_KINDS[kind]),
    )


@router.get("/connections/{id}")
async def connection(visit: Visit, id: PathId) -> Response:
    connection = await visit.app.connections.get(visit.caller, id)
    return await visit.form(
        f"Connection: {label(connection.kind)}",
        f"PATCH /api/connections/{id}",
        lead="Leave a secret empty to keep it. A new address needs its secret again.",
        controls=controls(_KINDS[connection.kind], connection.config),
    )


@router.post("/connections/{id}/test")
async def test_connection(visit: Visit, id: PathId) -> Response:
    return await visit.show("setup/check", check=await visit.app.health.connection(visit.caller, id))
