from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from api.dependencies import Paged, PathId
from api.web.connections import connection_names
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, require_admin
from turnout.sprint.live import BacklogCredentials
from turnout.sprint.models import Agent
from turnout.sprint.service import NewSprint

TICKETS_SHOWN = 100

router = APIRouter(prefix="/runs/sprints", route_class=PageRoute)


@router.get("")
async def sprints(visit: Visit, paging: Paged) -> Response:
    return await visit.show("runs/sprints", page=await visit.app.sprints.page(visit.caller, paging))


@router.get("/new", dependencies=[Depends(require_admin)])
async def new_sprint(visit: Visit) -> Response:
    sites = await connection_names(visit, BacklogCredentials)
    return await visit.show(
        "form",
        title="Route a sprint",
        lead="Give a JQL query, or a sprint, or a project whose open sprints to read.",
        back="/runs/sprints",
        api="POST /api/sprints",
        go="/runs/sprints/{id}",
        submit="Route",
        controls=controls(
            NewSprint, without=("tickets", "config", "guidelines", "installed"), jira_connection_id=sites
        ),
    )


@router.get("/{id}")
async def sprint(visit: Visit, id: PathId, cursor: Annotated[int, Query(ge=0)] = 0) -> Response:
    sprint, end = await visit.app.sprints.get(visit.caller, id), cursor + TICKETS_SHOWN
    details = sprint.result.routing_details if sprint.result else []
    flagged_first = sorted(
        details, key=lambda each: each.status != "flagged" and each.ticket_id not in sprint.settled
    )
    page = {"items": flagged_first[cursor:end], "next_cursor": end if end < len(details) else None}
    return await visit.show("runs/sprint", sprint=sprint, page=page, domains=list(Agent))


@router.get("/{id}/ticket")
async def ticket(visit: Visit, id: PathId, key: str) -> Response:
    why = await visit.app.sprints.explain(visit.caller, id, key)
    return await visit.show("runs/sprint_ticket", sprint_id=id, why=why)
