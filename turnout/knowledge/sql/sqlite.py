import asyncio
import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from turnout.core.errors import Invalid, Refused, Unavailable
from turnout.core.text_files import to_text
from turnout.knowledge.sql.source import (
    QUERY_SECONDS,
    Catalogue,
    Cell,
    TableShape,
    TooSlow,
    refuse_own_database,
    shortened,
)

_MAX_VALUE_BYTES = 16 * 2**20
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
_COLUMNS = "SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden != 1"
_KEYS = 'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)'


class SqliteSource:
    dialect = "sqlite"

    def __init__(self, path: Path) -> None:
        self._path = path

    async def catalogue(self) -> Catalogue:
        return await asyncio.to_thread(self._catalogue)

    async def run(self, sql: str, max_rows: int) -> tuple[list[str], list[list[Cell]]]:
        return await asyncio.to_thread(self._run, sql, max_rows)

    def _catalogue(self) -> Catalogue:
        tables, seen = [], set()
        with self._opened() as connection:
            for (name,) in connection.execute(_TABLES).fetchall():
                try:
                    columns = connection.execute(_COLUMNS, [name]).fetchall()
                except sqlite3.OperationalError:
                    continue  # a broken view, or a table that needs an extension
                seen |= {(name, column) for column, _ in columns}
                keys = [
                    f"FOREIGN KEY ({own}) REFERENCES {table}{f'({other})' if other else ''}"
                    for own, table, other in connection.execute(_KEYS, [name])
                ]
                tables.append(
                    TableShape(_quoted(name), {_quoted(each): type for each, type in columns}, keys)
                )
        refuse_own_database(seen)
        return Catalogue(tables)

    def _run(self, sql: str, max_rows: int) -> tuple[list[str], list[list[Cell]]]:
        with self._opened() as connection:
            # First use of these registers them, which the authorizer would take for a write.
            connection.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')")
            connection.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
            )
            cursor = connection.execute(sql)
            rows = [[_cell(value) for value in row] for row in islice(cursor, max_rows)]
            return [column[0] for column in cursor.description], rows

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if not self._path.is_file():
            raise Refused("The connection's SQLite file does not exist on this host.")
        deadline = time.monotonic() + QUERY_SECONDS
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as connection:
                connection.text_factory = to_text
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
                yield connection
        except sqlite3.Error as error:
            match getattr(error, "sqlite_errorname", ""):
                case "SQLITE_INTERRUPT":
                    raise TooSlow from None
                case "SQLITE_BUSY":
                    raise Unavailable("Another program has locked the SQLite file.") from None
                case "SQLITE_NOTADB" | "SQLITE_CORRUPT" | "SQLITE_CANTOPEN":
                    raise Refused(f"The connection's SQLite file cannot be read: {error}.") from None
            raise Invalid(f"SQLite says: {error}.") from None


def _quoted(name: str) -> str:
    return name if name.isidentifier() else '"{}"'.format(name.replace('"', '""'))


def _cell(value: bytes | Cell) -> Cell:
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return shortened(value) if isinstance(value, str) else value
