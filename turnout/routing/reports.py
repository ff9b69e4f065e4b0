"""The decision log, and what it adds up to."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import case, exists, func, or_, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.envelope import ChannelSource
from turnout.core.fields import Id
from turnout.core.payloads import Tier
from turnout.core.requests import Request
from turnout.llm.ledger import usage_of
from turnout.llm.tables import ModelCall
from turnout.routing.decision import RoutingDecision
from turnout.routing.tables import Decision

Share = Annotated[float, Field(ge=0, le=1)]

_INSTEAD_OF_A_MODEL: tuple[Tier, ...] = ("correction", "conversation", "cache", "rule", "learned")
_CALLS_THAT_SET_THE_PRICE = 1000


class DecisionFilter(BaseModel):
    source: ChannelSource | None = None
    agent_id: Id | None = None
    tier: Tier | None = None
    was_corrected: bool | None = None
    min_confidence: Share | None = None
    max_confidence: Share | None = None


class DecisionView(RoutingDecision):
    id: int
    request_id: UUID
    source: str
    envelope_hash: str
    excerpt: str
    latency_ms: float = Field(description="From the start of routing to the decision.")
    audit_agreed: bool | None
    was_corrected: bool
    corrected_agent_id: int | None
    replayed: bool = Field(False, description="A later decision has replaced it, and takes any correction.")
    created_at: datetime


class TierFigures(BaseModel):
    decisions: int
    share: float
    mean_latency_ms: float


class Week(BaseModel):
    """A share is null where there is nothing to divide by."""

    starts: date = Field(description="A Monday, in UTC.")
    decisions: int
    tiers: dict[Tier, TierFigures]
    share_without_model: float | None = Field(
        description="Of the decisions that the sender left to the router, without ignored tickets."
    )
    mean_latency_ms: float | None
    model_cost_usd: float
    cost_avoided_usd: float | None = Field(description="At the mean price of the latest routing calls.")
    correction_rate: float | None
    audited: int
    audit_agreement: float | None


class RoutingReports:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def decisions(self, caller: Caller, paging: Paging, wanted: DecisionFilter) -> Page[DecisionView]:
        caller.require_admin()
        equal = wanted.model_dump(include={"source", "agent_id", "tier", "was_corrected"}, exclude_none=True)
        highest = 1 if wanted.max_confidence is None else wanted.max_confidence
        query = Decision.of(caller.workspace_id).filter_by(**equal)
        query = query.where(Decision.confidence.between(wanted.min_confidence or 0, highest))
        async with self._db.read() as session:
            page = await read_page(
                session, query, Decision.id, paging, DecisionView.model_validate, newest_first=True
            )
            older = select(Decision.id).join(Request).where(Decision.round < Request.round)
            replayed = set(
                await session.scalars(older.where(Decision.id.in_(each.id for each in page.items)))
            )
        for each in page.items:
            each.replayed = each.id in replayed
        return page

    async def weeks(self, caller: Caller, weeks: int) -> Page[Week]:
        """The oldest first, ending with this week."""
        return Page(items=await self.periods(caller, weeks, days=7))

    async def periods(self, caller: Caller, count: int, *, days: int) -> list[Week]:
        """The same by day, or by week."""
        caller.require_admin()
        today, length = now().date(), timedelta(days=days)
        latest = datetime.combine(today - timedelta(days=today.weekday() % days), time(), UTC)
        async with self._db.read() as session:
            price = await _price(session, caller.workspace_id)
            starts = [latest - length * ago for ago in reversed(range(count))]
            return [await _figures(session, caller.workspace_id, at, at + length, price) for at in starts]

    async def since(self, caller: Caller, day: date) -> Week:
        """The same for all the time from that day until now."""
        caller.require_admin()
        async with self._db.read() as session:
            start, price = datetime.combine(day, time(), UTC), await _price(session, caller.workspace_id)
            return await _figures(session, caller.workspace_id, start, now(), price)


async def _price(session: AsyncSession, workspace_id: UUID) -> float | None:
    calls = select(ModelCall.cost_usd).filter_by(workspace_id=workspace_id, purpose="routing")
    latest = calls.order_by(ModelCall.created_at.desc()).limit(_CALLS_THAT_SET_THE_PRICE).subquery()
    price: float | None = await session.scalar(select(func.avg(latest.c.cost_usd)))
    return price


async def _figures(
    session: AsyncSession, workspace_id: UUID, start: datetime, end: datetime, price: float | None
) -> Week:
    # Of the requests that went nowhere, some cost a model call, and some were never to be routed.
    nowhere = Decision.tier == "none"
    paid = exists().where(ModelCall.request_id == Decision.request_id, ModelCall.purpose == "routing")
    ignored = exists().where(Request.id == Decision.request_id, Request.status == "ignored")
    each = (
        select(
            case((nowhere & paid, "llm"), else_=Decision.tier).label("tier"),
            or_(Decision.tier == "override", nowhere & ignored).label("exempt"),
            *(Decision.fallback, Decision.latency_ms, Decision.was_corrected, Decision.audit_agreed),
        )
        .where(Decision.workspace_id == workspace_id, Decision.created_at >= start, Decision.created_at < end)
        .subquery()
        .c
    )
    by_tier = select(
        each.tier,
        func.count().label("decisions"),
        func.count().filter(~each.exempt).label("routed"),
        func.count().filter(~each.fallback).label("fitted"),
        func.sum(each.latency_ms).label("latency"),
        func.count().filter(each.was_corrected, ~each.exempt).label("corrected"),
        func.count(each.audit_agreed).label("audited"),
        func.count().filter(each.audit_agreed.is_(True)).label("agreed"),
    )
    rows = (await session.execute(by_tier.group_by(each.tier))).all()
    total, routed = sum(row.decisions for row in rows), sum(row.routed for row in rows)
    audited = sum(row.audited for row in rows)
    avoided = sum(row.fitted for row in rows if row.tier in _INSTEAD_OF_A_MODEL)
    in_week = (
        (ModelCall.workspace_id == workspace_id)
        & (ModelCall.created_at >= start)
        & (ModelCall.created_at < end)
    )
    return Week(
        starts=start.date(),
        decisions=total,
        tiers={
            row.tier: TierFigures(
                decisions=row.decisions,
                share=row.decisions / total,
                mean_latency_ms=row.latency / row.decisions,
            )
            for row in rows
        },
        share_without_model=_ratio(avoided, routed),
        mean_latency_ms=_ratio(sum(row.latency for row in rows), total),
        model_cost_usd=(await usage_of(session, in_week & (ModelCall.purpose == "routing"))).cost_usd,
        cost_avoided_usd=None if price is None else avoided * price,
        correction_rate=_ratio(sum(row.corrected for row in rows), routed),
        audited=audited,
        audit_agreement=_ratio(sum(row.agreed for row in rows), audited),
    )


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
