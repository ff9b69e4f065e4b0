from typing import Annotated

from fastapi import APIRouter, Query

from api.dependencies import App, Who
from turnout.reports.history import Executions, HistoryQuery
from turnout.reports.overview import Members, SystemHealth, WorkspaceInfo
from turnout.reports.periods import Period
from turnout.reports.usage import AgentRanking, CostBreakdown, CostQuery, RankingQuery, UsageReport

router = APIRouter(prefix="/api/reports", tags=["Reports"])


@router.get("/usage")
async def usage_report(app: App, caller: Who, period: Annotated[Period, Query()]) -> UsageReport:
    return await app.reports.usage(caller, period)


@router.get("/costs")
async def cost_breakdown(app: App, caller: Who, wanted: Annotated[CostQuery, Query()]) -> CostBreakdown:
    return await app.reports.costs(caller, wanted)


@router.get("/agents")
async def agent_ranking(app: App, caller: Who, wanted: Annotated[RankingQuery, Query()]) -> AgentRanking:
    return await app.reports.agent_ranking(caller, wanted)


@router.get("/history")
async def execution_history(app: App, caller: Who, wanted: Annotated[HistoryQuery, Query()]) -> Executions:
    return await app.history.recent(caller, wanted)


@router.get("/health")
async def system_health(app: App, caller: Who) -> SystemHealth:
    return await app.overview.health(caller)


@router.get("/team")
async def team_members(app: App, caller: Who) -> Members:
    return await app.overview.team(caller)


@router.get("/workspace")
async def workspace_info(app: App, caller: Who) -> WorkspaceInfo:
    return await app.overview.workspace(caller)
