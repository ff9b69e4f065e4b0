from typing import Literal, get_args

from fastapi import APIRouter, Depends, Response

from api.dependencies import Paged
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, require_admin
from turnout.core.envelope import ChannelSource
from turnout.core.fields import checked
from turnout.routing.decision import CountedAs
from turnout.routing.reports import DecisionFilter
from turnout.routing.router import Preview
from turnout.routing.rules import NewRule

_RANGES = {"days": (14, 1), "weeks": (12, 7)}  # how many bars, and the days in each
_ANSWERS_SHOWN = 5

router = APIRouter(prefix="/routing", route_class=PageRoute, dependencies=[Depends(require_admin)])


@router.get("")
async def overview(visit: Visit, by: Literal["days", "weeks"] = "days") -> Response:
    reports, (bars, days) = visit.app.routing_reports, _RANGES[by]
    periods = await reports.periods(visit.caller, bars, days=days)
    return await visit.show(
        "routing/overview",
        by=by,
        sources=list(ChannelSource),
        periods=periods,
        total=await reports.since(visit.caller, periods[0].starts),
        learning=await visit.app.lessons.learning(visit.caller),
    )


@router.post("/try")
async def try_message(visit: Visit, message: Preview) -> Response:
    return await visit.show("routing/tried", decision=await visit.app.router.preview(visit.caller, message))


@router.get("/decisions")
async def decisions(visit: Visit, paging: Paged) -> Response:
    # A form sends its empty fields too.
    given = {name: text for name, text in visit.request.query_params.items() if text}
    # The page shows each decision's tier as the overview counts it.
    wanted = checked(DecisionFilter, **given | {"tier": None, "counted_as": given.get("tier")})
    return await visit.show(
        "routing/decisions",
        page=await visit.app.routing_reports.decisions(visit.caller, paging, wanted),
        agents=await visit.agents(),
        tiers=get_args(CountedAs),
        sources=list(ChannelSource),
    )


@router.get("/review")
async def review(visit: Visit) -> Response:
    return await visit.show(
        "routing/review",
        queue=await visit.app.routing_review.queue(visit.caller),
        answered=await visit.app.routing_review.answered(visit.caller, _ANSWERS_SHOWN),
        learning=await visit.app.lessons.learning(visit.caller),
        agents=await visit.agents(),
    )


@router.get("/unrouted")
async def unrouted(
    visit: Visit, paging: Paged, status: Literal["unrouted", "ignored"] = "unrouted"
) -> Response:
    return await visit.show(
        "routing/unrouted",
        page=await visit.app.requests.page(visit.caller, paging, sources=(), status=status),
        status=status,
        agents=await visit.agents(),
        workflows=await visit.workflows(),
    )


@router.get("/rules")
async def rules(visit: Visit, paging: Paged) -> Response:
    return await visit.show(
        "routing/rules", page=await visit.app.rules.page(visit.caller, paging, "priority")
    )


@router.get("/rules/new")
async def new_rule(visit: Visit) -> Response:
    return await visit.show(
        "form",
        title="New rule",
        lead="Every condition that you give must hold. Of the keywords, one is enough. Choose one target.",
        back="/routing/rules",
        api="POST /api/routing/rules",
        controls=controls(
            NewRule, target_agent_id=await visit.agents(), target_workflow_id=await visit.workflows()
        ),
    )
