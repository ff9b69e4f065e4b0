from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Request

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import MAX_PAGE, Page
from turnout.routing.cache import CacheStats
from turnout.routing.figures import Week
from turnout.routing.lessons import CorrectionView, Imported, LearningChanges, LearningView, NewCorrection
from turnout.routing.reports import DecisionFilter, DecisionView
from turnout.routing.review import QUEUE_LENGTH, ExampleView, QueuedExample, ReviewAnswer
from turnout.routing.router import Preview, PreviewedDecision
from turnout.routing.rule_list import ListedRule, RuleOrder
from turnout.routing.rules import NewRule

router = APIRouter(prefix="/api/routing", tags=["Routing"])

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]

_FILE = {"requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}}


@router.post("/preview")
async def preview(app: App, caller: Who, message: Preview) -> PreviewedDecision:
    """What the tiers before the model would decide. Nothing is dispatched or learned."""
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
async def create_rule(app: App, caller: Who, new: NewRule) -> ListedRule:
    return await app.rules.create(caller, new)


@router.get("/rules")
async def list_rules(app: App, caller: Who, paging: Paged, order: RuleOrder = "id") -> Page[ListedRule]:
    """With `order=priority`, in the order in which they are tried."""
    return await app.rules.page(caller, paging, order)


@router.delete("/rules/{id}", status_code=204)
async def delete_rule(app: App, caller: Who, id: PathId) -> None:
    await app.rules.delete(caller, id)


@router.post("/corrections", status_code=201)
async def correct(app: App, caller: Who, new: NewCorrection) -> CorrectionView:
    """One correction routes that message for its author. Two of the same message route it for everyone."""
    return await app.lessons.correct(caller, new)


@router.delete("/corrections/{request_id}", status_code=204)
async def withdraw_correction(app: App, caller: Who, request_id: UUID) -> None:
    await app.lessons.withdraw(caller, request_id)


@router.get("/review")
async def review_queue(app: App, caller: Who, limit: Limit = QUEUE_LENGTH) -> Page[QueuedExample]:
    """The model's answers that are most likely wrong, or between two agents."""
    return await app.routing_review.queue(caller, limit)


@router.get("/review/answered")
async def reviewed_examples(app: App, caller: Who, limit: Limit = QUEUE_LENGTH) -> Page[ExampleView]:
    return await app.routing_review.answered(caller, limit)


@router.put("/review/{id}")
async def review_example(app: App, caller: Who, id: PathId, answer: ReviewAnswer) -> ExampleView:
    """Confirm the example's agent, or name another."""
    return await app.routing_review.answer(caller, id, answer)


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
