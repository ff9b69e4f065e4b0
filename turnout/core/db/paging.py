from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import InstrumentedAttribute

MAX_PAGE = 1000

Item = TypeVar("Item")


@dataclass(frozen=True)
class Paging:
    limit: int = MAX_PAGE
    cursor: int | None = None


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None


async def read_page(
    session: AsyncSession,
    query: Select[Any],
    key: InstrumentedAttribute[int],
    paging: Paging,
    view: Callable[[Any], Item],
    *,
    newest_first: bool = False,
) -> Page[Item]:
    """Pages by key, not by offset, so that a late page costs what the first does."""
    limit = min(paging.limit, MAX_PAGE)
    if paging.cursor is not None:
        query = query.where(key < paging.cursor if newest_first else key > paging.cursor)
    rows = (await session.scalars(query.order_by(key.desc() if newest_first else key).limit(limit + 1))).all()
    next_cursor = str(getattr(rows[limit - 1], key.key)) if len(rows) > limit else None
    return Page(items=[view(row) for row in rows[:limit]], next_cursor=next_cursor)
