"""What was used, what it cost and who did the work, added up in the database."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, func, select

from turnout.agents.tables import Agent
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.requests import Request
from turnout.llm.ledger import USAGE_COLUMNS, Usage, usage_of
from turnout.llm.tables import ModelCall
from turnout.reports.periods import Days, Period
from turnout.routing.tables import Decision
from turnout.triage.tables import Run

MAX_LINES = 400


class UsageReport(Days):
    scope: Literal["workspace", "own"] = Field(description="A member sees their own requests alone.")
    usage: Usage
    requests: int
    decisions_by_tier: dict[str, int] = Field(description="As the routing figures count them.")


class CostQuery(Period):
    by: Literal["model", "agent", "purpose", "user", "ticket", "day"] = "model"


class CostLine(Usage):
    name: str


class CostBreakdown(Days):
    by: str
    total: Usage
    items: list[CostLine] = Field(description=f"The {MAX_LINES} dearest; by day, the newest.")


class RankingQuery(Period):
    by: Literal["requests", "success_rate", "cost_usd"] = "requests"
    limit: int = Field(20, ge=1, le=MAX_LINES)


class AgentStanding(BaseModel):
    agent_id: int
    name: str
    requests: int = 0
    succeeded: int = 0
    failed: int = 0
    success_rate: float | None = Field(None, description="Of the requests that have ended.")
    cost_usd: float | None = Field(None, description="For admins.")


class AgentRanking(Days):
    items: list[AgentStanding]


class Reports:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def usage(self, caller: Caller, period: Period) -> UsageReport:
        days = period.days(now().date())
        visible = Request.workspace_id == caller.workspace_id
        calls = _calls(caller, days)
        if not caller.is_admin:
            visible &= Request.user_id == caller.user.id
            calls &= ModelCall.request_id.in_(select(Request.id).where(visible))
        tiers = select(Decision.counted_as, func.count()).join(Request, Request.id == Decision.request_id)
        async with self._db.read() as session:
            decided = await session.execute(
                tiers.where(visible, days.cover(Decision), Decision.counted_as != "ignored").group_by(
                    Decision.counted_as
                )
            )
            return UsageReport(
                **dict(days),
                scope="workspace" if caller.is_admin else "own",
                usage=await usage_of(session, calls),
                requests=await session.scalar(select(func.count()).where(visible, days.cover(Request))) or 0,
                decisions_by_tier=dict(decided.all()),
            )

    async def costs(self, caller: Caller, wanted: CostQuery) -> CostBreakdown:
        caller.require_admin()
        days = wanted.days(now().date())
        lines = self._lines(wanted.by).where(_calls(caller, days))
        name = lines.selected_columns["name"]
        order = [name.desc()] if wanted.by == "day" else [lines.selected_columns["cost_usd"].desc(), name]
        async with self._db.read() as session:
            rows = (await session.execute(lines.group_by(name).order_by(*order).limit(MAX_LINES))).mappings()
            items = [
                CostLine.model_validate({**row, "name": str(row["name"] or f"(no {wanted.by})")})
                for row in rows
            ]
            total = await usage_of(session, _calls(caller, days))
        return CostBreakdown(**dict(days), by=wanted.by, total=total, items=items)

    async def agent_ranking(self, caller: Caller, wanted: RankingQuery) -> AgentRanking:
        if wanted.by == "cost_usd":
            caller.require_admin()
        days = wanted.days(now().date())
        good, bad = (func.count().filter(Request.work_status == each) for each in ("succeeded", "failed"))
        work = (
            select(Decision.agent_id, func.count(), good, bad)
            .join(Request, (Request.id == Decision.request_id) & (Request.round == Decision.round))
            .where(Decision.workspace_id == caller.workspace_id, days.cover(Decision))
            .group_by(Decision.agent_id)
        )
        spending = select(ModelCall.agent_id, func.sum(ModelCall.cost_usd)).where(_calls(caller, days))
        async with self._db.read() as session:
            agents = await session.execute(
                select(Agent.id, Agent.name).filter_by(workspace_id=caller.workspace_id)
            )
            standings = {id: AgentStanding(agent_id=id, name=name) for id, name in agents}
            for agent_id, requests, succeeded, failed in await session.execute(work):
                if standing := standings.get(agent_id or 0):
                    standing.requests, standing.succeeded, standing.failed = requests, succeeded, failed
                    if ended := succeeded + failed:
                        standing.success_rate = round(succeeded / ended, 4)
            if caller.is_admin:
                costs = dict((await session.execute(spending.group_by(ModelCall.agent_id))).all())
                for id, standing in standings.items():
                    standing.cost_usd = costs.get(id) or 0.0
        ranked = sorted(
            standings.values(), key=lambda each: (-(getattr(each, wanted.by) or 0), -each.requests, each.name)
        )
        return AgentRanking(**dict(days), items=ranked[: wanted.limit])

    def _lines(self, by: str) -> Select[*tuple[Any, ...]]:
        def named(column: Any) -> Select[*tuple[Any, ...]]:
            return select(column.label("name"), *USAGE_COLUMNS).select_from(ModelCall)

        match by:
            case "agent":
                return named(Agent.name).outerjoin(Agent, Agent.id == ModelCall.agent_id)
            case "user":
                return named(Request.user_id).outerjoin(Request, Request.id == ModelCall.request_id)
            case "ticket":
                return named(Run.issue_key).outerjoin(Run, Run.id == ModelCall.run_id)
            case "day":
                in_utc = (
                    ModelCall.created_at if self._db.is_sqlite else func.timezone("UTC", ModelCall.created_at)
                )
                return named(func.date(in_utc))
        return named(ModelCall.purpose if by == "purpose" else ModelCall.model)


def _calls(caller: Caller, days: Days) -> ColumnElement[bool]:
    return (ModelCall.workspace_id == caller.workspace_id) & days.cover(ModelCall)
