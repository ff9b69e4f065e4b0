"""The decision log, and what it adds up to."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import select

from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.envelope import ChannelSource
from turnout.core.fields import Id
from turnout.core.payloads import Tier
from turnout.core.requests import Request
from turnout.routing.decision import CountedAs, RoutingDecision
from turnout.routing.figures import Week, figures_of, price_of_a_call
from turnout.routing.tables import Decision

Share = Annotated[float, Field(ge=0, le=1)]


class DecisionFilter(BaseModel):
    source: ChannelSource | None = None
    agent_id: Id | None = None
    tier: Tier | None = None
    counted_as: CountedAs | None = None
    was_corrected: bool | None = None
    min_confidence: Share | None = None
    max_confidence: Share | None = None


class DecisionView(RoutingDecision):
    id: int
    request_id: UUID
    counted_as: CountedAs = Field(
        description="In the figures: `llm` if the model was asked, whatever came of it; `none` if no tier "
        "found a destination; `ignored` for a ticket that no trigger takes; otherwise the tier."
    )
    source: str
    envelope_hash: str
    excerpt: str
    latency_ms: float = Field(description="From the start of routing to the decision.")
    audit_agreed: bool | None
    was_corrected: bool
    corrected_agent_id: int | None
    replayed: bool = Field(False, description="A later decision has replaced it, and takes any correction.")
    created_at: datetime


class RoutingReports:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def decisions(self, caller: Caller, paging: Paging, wanted: DecisionFilter) -> Page[DecisionView]:
        caller.require_admin()
        columns = {"source", "agent_id", "tier", "counted_as", "was_corrected"}
        equal = wanted.model_dump(include=columns, exclude_none=True)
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
            price = await price_of_a_call(session, caller.workspace_id)
            starts = [latest - length * ago for ago in reversed(range(count))]
            return [await figures_of(session, caller.workspace_id, at, at + length, price) for at in starts]

    async def since(self, caller: Caller, day: date) -> Week:
        """The same for all the time from that day until now."""
        caller.require_admin()
        async with self._db.read() as session:
            start, price = (
                datetime.combine(day, time(), UTC),
                await price_of_a_call(session, caller.workspace_id),
            )
            return await figures_of(session, caller.workspace_id, start, now(), price)
