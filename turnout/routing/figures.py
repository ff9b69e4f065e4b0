"""What the decisions of a period add up to. Every page, route, command and action takes them from here."""

from datetime import date, datetime
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.payloads import Tier
from turnout.llm.ledger import Usage, usage_of
from turnout.llm.tables import ModelCall
from turnout.routing.tables import Decision

_INSTEAD_OF_A_MODEL: tuple[Tier, ...] = ("correction", "conversation", "cache", "rule", "learned")
_CALLS_THAT_SET_THE_PRICE = 1000


class TierFigures(BaseModel):
    decisions: int
    share: float
    mean_latency_ms: float


class Week(BaseModel):
    """A share is null where there is nothing to divide by."""

    starts: date = Field(description="A Monday, in UTC.")
    ignored: int = Field(description="Tickets of a type that no trigger takes. No other figure counts them.")
    decisions: int
    tiers: dict[Tier, TierFigures] = Field(description="By each decision's counted_as.")
    left_to_router: int = Field(description="The decisions for which the sender chose no destination.")
    without_model: int = Field(description="Of those: a free tier found the destination.")
    share_without_model: float | None = Field(description="without_model over left_to_router.")
    mean_latency_ms: float | None
    usage: Usage = Field(description="Of the routing calls.")
    model_cost_usd: float = Field(description="The same as usage.cost_usd.")
    cost_avoided_usd: float | None = Field(description="At the mean price of the latest routing calls.")
    corrected: int = Field(description="Of those left to the router.")
    correction_rate: float | None = Field(description="corrected over left_to_router.")
    audited: int
    audit_agreement: float | None


async def price_of_a_call(session: AsyncSession, workspace_id: UUID) -> float | None:
    calls = select(ModelCall.cost_usd).filter_by(workspace_id=workspace_id, purpose="routing")
    latest = calls.order_by(ModelCall.created_at.desc()).limit(_CALLS_THAT_SET_THE_PRICE).subquery()
    price: float | None = await session.scalar(select(func.avg(latest.c.cost_usd)))
    return price


async def figures_of(
    session: AsyncSession, workspace_id: UUID, start: datetime, end: datetime, price: float | None
) -> Week:
    by_tier = select(
        Decision.counted_as.label("tier"),
        func.count().label("decisions"),
        func.sum(Decision.latency_ms).label("latency"),
        func.count().filter(Decision.was_corrected).label("corrected"),
        func.count(Decision.audit_agreed).label("audited"),
        func.count().filter(Decision.audit_agreed.is_(True)).label("agreed"),
    ).where(Decision.workspace_id == workspace_id, Decision.created_at >= start, Decision.created_at < end)
    found = (await session.execute(by_tier.group_by(Decision.counted_as))).all()
    rows = [row for row in found if row.tier != "ignored"]
    routed = [row for row in rows if row.tier != "override"]
    total, left_to_router = sum(row.decisions for row in rows), sum(row.decisions for row in routed)
    without_model = sum(row.decisions for row in rows if row.tier in _INSTEAD_OF_A_MODEL)
    corrected, audited = sum(row.corrected for row in routed), sum(row.audited for row in rows)
    calls = (ModelCall.workspace_id == workspace_id) & (ModelCall.purpose == "routing")
    usage = await usage_of(session, calls & (ModelCall.created_at >= start) & (ModelCall.created_at < end))
    return Week(
        starts=start.date(),
        ignored=sum(row.decisions for row in found) - total,
        decisions=total,
        tiers={
            row.tier: TierFigures(
                decisions=row.decisions,
                share=row.decisions / total,
                mean_latency_ms=row.latency / row.decisions,
            )
            for row in rows
        },
        left_to_router=left_to_router,
        without_model=without_model,
        share_without_model=_ratio(without_model, left_to_router),
        mean_latency_ms=_ratio(sum(row.latency for row in rows), total),
        usage=usage,
        model_cost_usd=usage.cost_usd,
        cost_avoided_usd=None if price is None else without_model * price,
        corrected=corrected,
        correction_rate=_ratio(corrected, left_to_router),
        audited=audited,
        audit_agreement=_ratio(sum(row.agreed for row in rows), audited),
    )


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
