from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.db.base import now
from turnout.core.units import dollars
from turnout.llm.tables import ModelCall

Purpose = Literal["routing", "chat", "fix"]


@dataclass(frozen=True)
class Account:
    """What a call is charged to. The caps apply to a revision, a triage run, or else to a request."""

    workspace_id: UUID
    purpose: Purpose
    request_id: UUID | None = None
    run_id: int | None = None
    agent_id: int | None = None
    revision: int | None = None  # its number in the run

    @property
    def calls(self) -> ColumnElement[bool]:
        if self.run_id is not None:
            return (ModelCall.run_id == self.run_id) & (ModelCall.revision == self.revision)
        return ModelCall.request_id == self.request_id


class Usage(BaseModel):
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    unpriced_calls: int = Field(
        description="Calls to a model with no known price, which cost_usd leaves out."
    )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> str:
        """In words. A sum that leaves out some calls is not shown, since it would look like the total."""
        return "price unknown" if self.unpriced_calls else dollars(self.cost_usd)

    def __str__(self) -> str:
        return f"{self.calls} model call{'' if self.calls == 1 else 's'}, {self.tokens:,} tokens, {self.cost}"


USAGE_COLUMNS = (
    func.count().label("calls"),
    func.coalesce(func.sum(ModelCall.input_tokens), 0).label("input_tokens"),
    func.coalesce(func.sum(ModelCall.output_tokens), 0).label("output_tokens"),
    func.coalesce(func.sum(ModelCall.cost_usd), 0.0).label("cost_usd"),
    (func.count() - func.count(ModelCall.cost_usd)).label("unpriced_calls"),
)


async def usage_of(session: AsyncSession, calls: ColumnElement[bool]) -> Usage:
    totals = select(*USAGE_COLUMNS).where(calls)
    return Usage.model_validate((await session.execute(totals)).one(), from_attributes=True)


def start_of_month() -> datetime:
    return now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)


async def spent_this_month(session: AsyncSession, workspace_id: UUID) -> float:
    """In US dollars, since the first of the month in UTC."""
    calls = (ModelCall.workspace_id == workspace_id) & (ModelCall.created_at >= start_of_month())
    return (await usage_of(session, calls)).cost_usd
