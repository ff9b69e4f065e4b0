from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json
from sqlalchemy import JSON, ColumnElement, Select, Text, TypeDecorator, cast, func, literal, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import InstrumentedAttribute

MAX_PAGE = 1000
MAX_PAGE_BYTES = 4_000_000  # the item that passes it is the page's last
_ROWS_AT_ONCE = 100
_CHARACTERS_AT_ONCE = 1_000_000

Item = TypeVar("Item")


@dataclass(frozen=True)
class Paging:
    limit: int = MAX_PAGE
    cursor: int | None = None
    max_bytes: int | None = None  # for a caller who follows the cursor


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None


class Filling(Generic[Item]):
    """A page's items, until they pass its bytes."""

    def __init__(self, paging: Paging) -> None:
        self.items: list[Item] = []
        self._room = paging.max_bytes

    @property
    def is_full(self) -> bool:
        return self._room is not None and self._room <= 0

    def add(self, item: Item) -> None:
        self.items.append(item)
        if self._room is not None:
            self._room -= len(to_json(item))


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
    limit, page, last = min(paging.limit, MAX_PAGE), Filling[Item](paging), paging.cursor
    query = query.order_by(key.desc() if newest_first else key)
    while True:
        rest = query if last is None else query.where(key < last if newest_first else key > last)
        count = limit - len(page.items) + 1
        if page.is_full or count == 1:
            more = await session.scalar(select(rest.limit(1).subquery().c[key.key]))
            return Page(items=page.items, next_cursor=None if more is None else str(last))
        if paging.max_bytes:
            count = await _how_many_to_load(session, rest, min(count, _ROWS_AT_ONCE))
        rows = (await session.scalars(rest.limit(count))).all()
        for row in rows:
            if page.is_full or len(page.items) == limit:
                return Page(items=page.items, next_cursor=str(last))
            page.add(view(row))
            last = getattr(row, key.key)
        if len(rows) < count:
            return Page(items=page.items)


async def _how_many_to_load(session: AsyncSession, query: Select[Any], most: int) -> int:
    """The database measures the rows, so that large ones are loaded only a few at a time."""
    rows = query.limit(most).subquery()
    size: ColumnElement[int] = literal(0)
    for column in rows.c:
        kind = column.type.impl if isinstance(column.type, TypeDecorator) else column.type
        if isinstance(kind, JSON | Text):
            size += func.coalesce(func.length(cast(column, Text)), 0)
    total = 0
    for count, characters in enumerate(await session.scalars(select(size).select_from(rows)), 1):
        if (total := total + characters) > _CHARACTERS_AT_ONCE:
            return count
    return most
