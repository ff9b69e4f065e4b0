from fastapi import APIRouter, Depends, Response

from api.dependencies import Paged, PathId
from api.web.filters import label
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, Visitor, require_admin
from turnout.core.db.paging import Paging
from turnout.core.errors import NotFound
from turnout.core.roles.credentials import (
    Credentials,
    ForwarderCredentials,
    kind_name,
)
from turnout.intake.triggers import WebhookOptions
from turnout.services import CONNECTION_KINDS
from turnout.workspaces.connections import ConnectionView
from turnout.workspaces.findings import Finding

_KINDS = {kind_name(shape): shape for shape in CONNECTION_KINDS}

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


async def connection_names(visit: Visitor, role: type[Credentials]) -> dict[int, str]:
    kinds = visit.app.connections.kinds(role)
    return {
        each.id: f"{label(each.kind)} ({each.config.get('base_url') or each.config.get('user_id')})"
        for each in (await visit.app.connections.page(visit.caller, Paging())).items
        if each.kind in kinds
    }


def health_of(connection: ConnectionView) -> Finding | None:
    """A call that failed counts for more than an earlier check."""
    found, failure = connection.health, connection.last_failure
    if failure and not (found and failure in found.detail):
        return Finding.failed(f"The last call failed. {failure}")
    return found


@router.get("/connections")
async def connections(visit: Visit, paging: Paged) -> Response:
    page = await visit.app.connections.page(visit.caller, paging)
    model = await visit.app.setup_checks.model_view(visit.caller)
    return await visit.show("setup/connections", page=page, kinds=_KINDS, model=model, health_of=health_of)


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
        lead="A secret that you leave empty is kept. A new address needs its secret again.",
        controls=controls(_KINDS[connection.kind], connection.config, stored=connection.stored_secrets),
    )


@router.get("/connections/{id}/webhook")
async def webhook(visit: Visit, id: PathId) -> Response:
    connection, settings = await visit.app.connections.get(visit.caller, id), visit.app.settings
    is_forwarder = connection.kind in visit.app.connections.kinds(ForwarderCredentials)
    polling = (
        f"Polling needs no public address: Turnout asks every {settings.poll_seconds:g} s. "
        "A webhook is only quicker."
        if settings.poll_seconds
        else "Polling needs no public address, but TURNOUT_POLL_SECONDS has switched it off."
    )
    given = {"public_url": settings.public_url}
    form = controls(WebhookOptions, given, without=[] if is_forwarder else ["replace"])
    return await visit.form(
        f"Webhook: {label(connection.kind)}",
        f"POST /api/connections/{id}/webhook",
        lead=polling,
        submit="Register webhook",
        done="It now delivers to {url}",
        controls=form,
    )
