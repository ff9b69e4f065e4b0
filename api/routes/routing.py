from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Request

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import Page
from turnout.routing.cache import CacheStats
from turnout.routing.decision import RoutingDecision
from turnout.routing.lessons import CorrectionView, Imported, LearningChanges, LearningView, NewCorrection
from turnout.routing.reports import DecisionFilter, DecisionView, Week
from turnout.routing.router import Preview
from turnout.routing.rules import NewRule, RuleView

router = APIRouter(prefix="/api/routing", tags=["Routing"])

_FILE = {"requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}}


@router.post("/preview")
async def preview(app: App, caller: Who, message: Preview) -> RoutingDecision:
    """What the free tiers would decide. Nothing is dispatched or learned."""
    return await app.router.preview(caller, message)


@router.get("/decisions")
async def list_decisions(
    app: App, caller: Who, paging: Paged, wanted: Annotated[DecisionFilter, Depends()]
) -> Page[DecisionView]:
    return await app.routing_reports.decisions(caller, paging, wanted)


@router.get("/stats")
async def weekly_figures(app: App, caller: Who, weeks: Annotated[int, Query(ge=1, le=104)] = 8) -> Page[Week]:
    return await app.routing_reports.weeks(caller, weeks)


@router.get("/cache/stats")
async def cache_stats(app: App, caller: Who) -> CacheStats:
    return await app.router.cache_stats(caller)


@router.post("/rules", status_code=201)
async def create_rule(app: App, caller: Who, new: NewRule) -> RuleView:
    return await app.rules.create(caller, new)


@router.get("/rules")
async def list_rules(app: App, caller: Who, paging: Paged) -> Page[RuleView]:
    return await app.rules.page(caller, paging)


@router.delete("/rules/{id}", status_code=204)
async def delete_rule(app: App, caller: Who, id: PathId) -> None:
    await app.rules.delete(caller, id)


@router.post("/corrections", status_code=201)
async def correct(app: App, caller: Who, new: NewCorrection) -> CorrectionView:
    """The learned tier learns from one correction. Two, on alike messages, decide that message for good."""
    return await app.lessons.correct(caller, new)


@router.delete("/corrections/{request_id}", status_code=204)
async def withdraw_correction(app: App, caller: Who, request_id: UUID) -> None:
    await app.lessons.withdraw(caller, request_id)


@router.post("/examples", openapi_extra=_FILE)
async def import_examples(app: App, caller: Who, request: Request) -> Imported:
    """The body is a file of labelled messages, as JSON lines or CSV, whose routes are agents' names."""
    return await app.lessons.import_examples(caller, await request.body(), "The file")


@router.get("/learning")
async def show_learning(app: App, caller: Who) -> LearningView:
    return await app.lessons.learning(caller)


@router.patch("/learning")
async def switch_learning(app: App, caller: Who, changes: LearningChanges) -> LearningView:
    return await app.lessons.switch(caller, changes)
