from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AwareDatetime, BaseModel, Field
from sqlalchemy import ColumnElement, case, func, select

from turnout.agents.tables import BUG_TRIAGE, Agent, Workflow
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging
from turnout.core.fields import Id, Input
from turnout.core.requests import Request
from turnout.reports.stepped import SteppedRequest, stepped_requests
from turnout.routing.tables import Decision
from turnout.triage.tables import Run

_SUMMARY_CHARS = 200
# Near the calendar's ends, a time has no equal in UTC.
_Moment = Annotated[
    AwareDatetime, Field(ge=datetime(2000, 1, 1, tzinfo=UTC), le=datetime(3000, 1, 1, tzinfo=UTC))
]


class HistoryQuery(Input):
    status: (
        Literal[
            "running",
            "waiting",
            "succeeded",
            "declined",
            "failed",
            "cancelled",
            "skipped",
            "pending",
            "unrouted",
        ]
        | None
    ) = None
    agent_id: Id | None = None
    workflow_id: Id | None = Field(None, description="A recipe, or bug triage.")
    before: _Moment | None = Field(None, description="For older ones: the last item's started_at.")
    limit: int = Field(20, ge=1, le=200)


class Execution(BaseModel):
    request_id: UUID | None
    run_id: int | None = Field(None, description="Set for a triage run.")
    summary: str
    handled_by: str | None
    status: str
    error: str | None = None
    pull_request_url: str | None = None
    caveats: list[str] = Field([], description="Of a triage run: what its status does not say.")
    started_at: datetime


class Executions(BaseModel):
    items: list[Execution] = Field(description="Newest first.")


class History:
    """Requests and triage runs in one list. A member sees only their own requests, and every run."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def recent(self, caller: Caller, wanted: HistoryQuery) -> Executions:
        both = await self._requests(caller, wanted) + await self._runs(caller, wanted)
        return Executions(items=sorted(both, key=lambda each: each.started_at, reverse=True)[: wanted.limit])

    async def in_steps(self, caller: Caller, paging: Paging) -> Page[SteppedRequest]:
        async with self._db.read() as session:
            return await stepped_requests(session, caller, paging)

    async def _requests(self, caller: Caller, wanted: HistoryQuery) -> list[Execution]:
        status = func.coalesce(Request.work_status, Request.status)
        query = (
            select(Request, func.coalesce(Agent.name, Workflow.name), status)
            .outerjoin(Decision, (Decision.request_id == Request.id) & (Decision.round == Request.round))
            .outerjoin(Agent, Agent.id == Decision.agent_id)
            .outerjoin(Workflow, Workflow.id == Decision.workflow_id)
            .where(*_matching(Request, status, caller, wanted), Request.status != "ignored")
            .where(~select(Run.id).where(Run.request_id == Request.id).exists())
        )
        if not caller.is_admin:
            query = query.where(Request.user_id == caller.user.id)
        if wanted.agent_id:
            query = query.where(Decision.agent_id == wanted.agent_id)
        if wanted.workflow_id:
            query = query.where(Decision.workflow_id == wanted.workflow_id)
        async with self._db.read() as session:
            return [
                Execution(
                    request_id=request.id,
                    summary=request.envelope.content[:_SUMMARY_CHARS],
                    handled_by=handler,
                    status=state,
                    error=request.error,
                    started_at=request.created_at,
                )
                for request, handler, state in await session.execute(
                    query.order_by(Request.number.desc()).limit(wanted.limit)
                )
            ]

    async def _runs(self, caller: Caller, wanted: HistoryQuery) -> list[Execution]:
        status = case((Run.status == "undoing", "running"), else_=Run.status)
        query = Run.of(caller.workspace_id).where(*_matching(Run, status, caller, wanted))
        async with self._db.read() as session:
            triage = (
                await session.scalars(Workflow.of(caller.workspace_id).filter_by(slug=BUG_TRIAGE))
            ).one()
            if wanted.agent_id or wanted.workflow_id not in (None, triage.id):
                return []
            return [
                Execution(
                    request_id=run.request_id,
                    run_id=run.id,
                    summary=f"{run.issue_key} {run.ticket.summary if run.ticket else ''}".strip()[
                        :_SUMMARY_CHARS
                    ],
                    handled_by=triage.name,
                    status=run.status,
                    error=run.ending.reason if run.ending and run.status == "failed" else None,
                    pull_request_url=run.pull_request.url if run.pull_request else None,
                    caveats=run.caveats,
                    started_at=run.created_at,
                )
                for run in await session.scalars(query.order_by(Run.id.desc()).limit(wanted.limit))
            ]


def _matching(
    table: type[Request | Run], status: ColumnElement[Any], caller: Caller, wanted: HistoryQuery
) -> list[ColumnElement[bool]]:
    conditions = [table.workspace_id == caller.workspace_id]
    if wanted.status:
        conditions.append(status == wanted.status)
    if wanted.before:
        conditions.append(table.created_at < wanted.before.astimezone(UTC))
    return conditions
