from fastapi import APIRouter, Response

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import Page
from turnout.sprint.explain import Explanation
from turnout.sprint.reports import as_csv, as_markdown
from turnout.sprint.service import NewSprint, Settlement, SprintSummary, SprintView

router = APIRouter(prefix="/api/sprints", tags=["Sprints"])


@router.post("", status_code=201)
async def route_sprint(app: App, caller: Who, new: NewSprint) -> SprintView:
    """Answers with the result or, after 20 s, with the status `routing`."""
    return await app.sprints.start(caller, new)


@router.get("")
async def list_sprints(app: App, caller: Who, paging: Paged) -> Page[SprintSummary]:
    return await app.sprints.page(caller, paging)


@router.get("/{id}")
async def show_sprint(app: App, caller: Who, id: PathId) -> SprintView:
    return await app.sprints.get(caller, id)


@router.get("/{id}/explain")
async def explain_ticket(app: App, caller: Who, id: PathId, ticket_id: str) -> Explanation:
    return await app.sprints.explain(caller, id, ticket_id)


@router.get("/{id}/plan.md", response_class=Response, responses={200: {"content": {"text/markdown": {}}}})
async def markdown_plan(app: App, caller: Who, id: PathId) -> Response:
    return Response(as_markdown(await app.sprints.plan(caller, id)), media_type="text/markdown")


@router.get("/{id}/plan.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
async def csv_plan(app: App, caller: Who, id: PathId) -> Response:
    return Response(as_csv(await app.sprints.plan(caller, id)).encode("utf-8-sig"), media_type="text/csv")


@router.post("/{id}/settle")
async def settle_ticket(app: App, caller: Who, id: PathId, settlement: Settlement) -> SprintView:
    """Assigns a flagged ticket. The choice can be changed."""
    return await app.sprints.settle(caller, id, settlement)


@router.post("/{id}/retry")
async def retry_sprint(app: App, caller: Who, id: PathId) -> SprintView:
    """Routes a sprint that failed before it had a result. It writes no labels."""
    return await app.sprints.retry(caller, id)


@router.post("/{id}/labels")
async def write_labels(app: App, caller: Who, id: PathId) -> SprintView:
    """Puts each assigned ticket's agent on it in Jira, as a label. Safe to repeat."""
    return await app.sprints.write_labels(caller, id)
