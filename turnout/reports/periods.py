from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import ColumnElement

from turnout.core.db.base import Table
from turnout.core.fields import Input

Day = Annotated[date, Field(ge=date(2000, 1, 1), le=date(2999, 12, 31))]

_FIRST_DAY = date(2000, 1, 1)


class Days(BaseModel):
    """Whole days in UTC, both included."""

    since: date
    until: date

    def cover(self, table: type[Table]) -> ColumnElement[bool]:
        start, last = (datetime.combine(day, time(), UTC) for day in (self.since, self.until))
        return (table.created_at >= start) & (table.created_at < last + timedelta(days=1))


class Period(Input):
    period: Literal[
        "today", "yesterday", "this_week", "last_week", "this_month", "last_month",
        "last_7_days", "last_30_days", "this_year", "all_time",
    ] = Field("this_month", description="In UTC. Weeks start on Monday.")  # fmt: skip
    since: Day | None = Field(None, description="The first day, instead of a period.")
    until: Day | None = Field(None, description="The last day, instead of a period.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since must not be after until")
        return self

    def days(self, today: date) -> Days:
        if self.since or self.until:
            return Days(since=self.since or _FIRST_DAY, until=self.until or today)
        day = timedelta(days=1)
        monday, first = today - today.weekday() * day, today.replace(day=1)
        since, until = {
            "today": (today, today),
            "yesterday": (today - day, today - day),
            "this_week": (monday, today),
            "last_week": (monday - 7 * day, monday - day),
            "this_month": (first, today),
            "last_month": ((first - day).replace(day=1), first - day),
            "last_7_days": (today - 6 * day, today),
            "last_30_days": (today - 29 * day, today),
            "this_year": (first.replace(month=1), today),
            "all_time": (_FIRST_DAY, today),
        }[self.period]
        return Days(since=since, until=until)
