from fastapi import APIRouter

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import Page
from turnout.triage.control import Decision
from turnout.triage.outcomes import Outcomes
from turnout.triage.records import Mode, RunStatus
from turnout.triage.runs import NewRun, Rerun
from turnout.triage.views import RunSummary, RunView

router = APIRouter(prefix="/api/runs", tags=["Triage runs"])


@router.post("", status_code=201)
async def start_run(app: App, caller: Who, new: NewRun) -> RunView:
    return await app.runs.start(caller, new)


@router.get("")
async def list_runs(
    app: App,
    caller: Who,
    paging: Paged,
    status: RunStatus | None = None,
    mode: Mode | None = None,
    issue_key: str | None = None,
) -> Page[RunSummary]:
    return await app.runs.page(caller, paging, status=status, mode=mode, issue_key=issue_key)


@router.get("/outcomes")
async def show_outcomes(app: App, caller: Who) -> Outcomes:
    """How many pull requests were merged, closed or are waiting, and what a merged fix cost."""
    return await app.runs.outcomes(caller)


@router.get("/{id}")
async def show_run(app: App, caller: Who, id: PathId) -> RunView:
    return await app.runs.get(caller, id)


@router.post("/{id}/cancel", status_code=202)
async def cancel_run(app: App, caller: Who, id: PathId) -> RunView:
    """The run stops, undoes its work and says so on the ticket."""
    return await app.runs.cancel(caller, id)


@router.post("/{id}/rerun", status_code=201)
async def rerun(app: App, caller: Who, id: PathId, asked: Rerun | None = None) -> RunView:
    """Starts the ticket's next attempt. With a hint while its pull request is open, a revision of that."""
    return await app.runs.rerun(caller, id, asked.hint if asked else None)


@router.post("/{id}/finish")
async def finish_run(app: App, caller: Who, id: PathId) -> RunView:
    """Retries the run's failed undo, and its closing comment if that was given up."""
    return await app.runs.finish(caller, id)


@router.post("/{id}/stop-following")
async def stop_following(app: App, caller: Who, id: PathId) -> RunView:
    """Turnout leaves the run's pull request alone, and drops a revision that is under way."""
    await app.steering.switch(caller, id, on=False)
    return await app.runs.get(caller, id)


@router.post("/{id}/follow")
async def follow(app: App, caller: Who, id: PathId) -> RunView:
    await app.steering.switch(caller, id, on=True)
    return await app.runs.get(caller, id)


@router.post("/{id}/approve")
async def approve_plan(app: App, caller: Who, id: PathId, decision: Decision | None = None) -> RunView:
    await app.control.decide(caller, id, decision or Decision(), approve=True)
    return await app.runs.get(caller, id)


@router.post("/{id}/reject")
async def reject_plan(app: App, caller: Who, id: PathId, decision: Decision | None = None) -> RunView:
    await app.control.decide(caller, id, decision or Decision(), approve=False)
    return await app.runs.get(caller, id)
