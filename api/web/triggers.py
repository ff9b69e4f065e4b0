from fastapi import APIRouter, Depends, Response

from api.dependencies import Paged
from api.web.connections import connection_names
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, require_admin
from turnout.core.roles.credentials import (
    ForwarderCredentials,
    SenderCredentials,
    TrackerCredentials,
)
from turnout.intake.triggers import NewTrigger

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


@router.get("/triggers")
async def triggers(visit: Visit, paging: Paged) -> Response:
    return await visit.show(
        "setup/triggers",
        page=await visit.app.triggers.page(visit.caller, paging),
        polls=visit.app.settings.poll_seconds > 0,
        agents=await visit.agents(),
        workflows=await visit.workflows(),
        connections=await connection_names(visit, SenderCredentials),
    )


@router.get("/triggers/new")
async def new_trigger(visit: Visit) -> Response:
    is_forwarded = await connection_names(visit, ForwarderCredentials)
    form = controls(
        NewTrigger,
        without=[] if is_forwarded else ["trigger_id", "jira_connection_id"],
        agent_id=await visit.agents(),
        workflow_id=await visit.workflows(),
        connection_id=await connection_names(visit, SenderCredentials),
        jira_connection_id=await connection_names(visit, TrackerCredentials),
    )
    return await visit.form(
        "New trigger",
        "POST /api/triggers",
        "setup/picking",
        offers={
            "project_key": {"of": "projects", "connection_id": "{connection_id}"},
            "issue_types": {
                "of": "issue_types",
                "connection_id": "{connection_id}",
                "project_key": "{project_key}",
            },
        },
        lead="A project's new tickets go to one agent or one workflow, such as the bug triage.",
        controls=sorted(form, key=lambda control: not control.required),
    )
