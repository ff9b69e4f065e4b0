from typing import Literal, get_args

from fastapi import APIRouter, Response

from api.dependencies import Paged, PathId
from api.web.connections import connection_names
from api.web.forms import controls
from api.web.pages import PageRoute, Visit
from turnout.core.roles.credentials import TrackerCredentials
from turnout.triage.records import ENDING_TITLES, Mode, RunStatus
from turnout.triage.runs import NewRun

router = APIRouter(prefix="/runs", route_class=PageRoute)


@router.get("")
async def triages(
    visit: Visit,
    paging: Paged,
    status: RunStatus | Literal[""] = "",
    mode: Mode | Literal[""] = "",
    ticket: str = "",
) -> Response:
    page = await visit.app.runs.page(
        visit.caller, paging, status=status or None, mode=mode or None, issue_key=ticket.strip()
    )
    return await visit.show("runs/triages", page=page, statuses=get_args(RunStatus), modes=get_args(Mode))


@router.get("/new")
async def new_triage(visit: Visit) -> Response:
    sites = await connection_names(visit, TrackerCredentials)
    hidden = ["jira_connection_id", *([] if len(sites) > 1 else ["tracker_connection_id"])]
    form = controls(NewRun, without=hidden, tracker_connection_id=sites)
    return await visit.show(
        "form",
        title="Triage a ticket",
        back="/runs",
        api="POST /api/runs",
        go="/runs/{id}",
        submit="Start",
        controls=sorted(form, key=lambda control: not control.required),
    )


@router.get("/outcomes")
async def outcomes(visit: Visit) -> Response:
    return await visit.show("runs/outcomes", outcomes=await visit.app.runs.outcomes(visit.caller))


@router.get("/recipes")
async def recipes_and_orchestrations(visit: Visit, paging: Paged) -> Response:
    return await visit.show("runs/recipes", page=await visit.app.history.in_steps(visit.caller, paging))


@router.get("/{id}")
async def triage(visit: Visit, id: PathId) -> Response:
    return await visit.show(
        "runs/triage", run=await visit.app.runs.get(visit.caller, id), titles=ENDING_TITLES
    )
