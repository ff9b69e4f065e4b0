"""What the two kinds of database have in common."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

from turnout.core.errors import Forbidden, Invalid

QUERY_SECONDS = 15
MAX_CELL_CHARS = 2000

Cell = bool | int | float | str | None

# A table and a column that give away Turnout's database, or Temporal's, under whatever address.
_OWN = (("connections", "sealed_secrets"), ("history_node", "tree_id"))


class TooSlow(Invalid):
    def __init__(self) -> None:
        super().__init__(f"The query was stopped at the limit of {QUERY_SECONDS:g} s. Ask for less.")


@dataclass
class TableShape:
    name: str  # as SQL spells it
    columns: dict[str, str] = field(default_factory=dict)  # names and types
    keys: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        columns = [f"{name} {type}".strip() for name, type in self.columns.items()]
        return f"{self.name}({', '.join(columns + self.keys)})"


@dataclass
class Catalogue:
    tables: list[TableShape]
    volatile_functions: Collection[str] = ()
    superuser: bool = False


class Source(Protocol):
    """Each call opens a connection and closes it. An error in the SQL is `Invalid`."""

    dialect: str

    async def catalogue(self) -> Catalogue: ...

    async def run(self, sql: str, max_rows: int) -> tuple[list[str], list[list[Cell]]]:
        """Column names and rows."""


def refuse_own_database(columns: Collection[tuple[str, str]]) -> None:
    if any(mark in columns for mark in _OWN):
        raise Forbidden("This is Turnout's or Temporal's own database, which holds every workspace's data.")


def shortened(text: str) -> str:
    return text if len(text) <= MAX_CELL_CHARS else f"{text[:MAX_CELL_CHARS]}…"
