import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from decimal import Decimal
from typing import Any

import asyncpg
from sqlalchemy import URL

from turnout.core.addresses import require_public
from turnout.core.errors import Invalid, Refused, Unavailable
from turnout.knowledge.sql.source import (
    MAX_CELL_CHARS,
    QUERY_SECONDS,
    Catalogue,
    Cell,
    TableShape,
    TooSlow,
    refuse_own_database,
    shortened,
)

_CONNECT_SECONDS = 10
_NUMBERS = ("int2", "int4", "int8", "float4", "float8", "numeric")
_COLUMNS = """
SELECT c.oid::regclass::text AS spelt, c.relname, a.attname, quote_ident(a.attname) AS column,
       coalesce((SELECT 'enum(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
                 FROM pg_enum WHERE enumtypid = a.atttypid), format_type(a.atttypid, a.atttypmod)) AS type,
       has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT') AS readable
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relkind IN ('r', 'p', 'v', 'm') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY 1, a.attnum"""
_KEYS = "SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f'"
_VOLATILE = """
SELECT DISTINCT proname FROM pg_proc
WHERE provolatile = 'v' AND pronargs > 0 AND NOT 'internal'::regtype = ANY(proargtypes)"""


class PostgresSource:
    dialect = "postgres"

    def __init__(self, url: URL, *, allow_private: bool) -> None:
        self._url = url
        self._allow_private = allow_private

    async def catalogue(self) -> Catalogue:
        async with self._opened() as connection:
            columns = await connection.fetch(_COLUMNS)
            refuse_own_database({(row["relname"], row["attname"]) for row in columns})
            tables: dict[str, TableShape] = {}
            for row in columns:
                if row["readable"]:
                    tables.setdefault(row["spelt"], TableShape(row["spelt"])).columns[row["column"]] = row[
                        "type"
                    ]
            for table, key in await connection.fetch(_KEYS):
                if table in tables:
                    tables[table].keys.append(key)
            volatile = {name for (name,) in await connection.fetch(_VOLATILE)}
            return Catalogue(list(tables.values()), volatile, connection.get_settings().is_superuser == "on")

    async def run(self, sql: str, max_rows: int) -> tuple[list[str], list[list[Cell]]]:
        async with self._opened() as connection:
            columns = (await connection.prepare(sql)).get_attributes()
            if not columns:
                raise Invalid("The query selects no column.")
            # The server cuts rows and values short, so that a huge one never travels.
            names = [f"c{place}" for place in range(len(columns))]
            cells = ", ".join(f"left({name}::text, {MAX_CELL_CHARS + 1})" for name in names)
            rows = await connection.fetch(
                f"SELECT {cells} FROM ({sql}) AS q({', '.join(names)}) LIMIT {max_rows}"
            )
        types = [column.type.name for column in columns]
        return [column.name for column in columns], [list(map(_cell, row, types)) for row in rows]

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[Any]:
        """Inside a read-only transaction that is never committed."""
        connection = await self._connect()
        try:
            await connection.execute(
                f"BEGIN READ ONLY; SET LOCAL statement_timeout = {int(QUERY_SECONDS * 1000)};"
                "SET LOCAL standard_conforming_strings = on"  # as the check of the SQL assumes
            )
            yield connection
        except (asyncpg.QueryCanceledError, TimeoutError):
            raise TooSlow from None
        except (OSError, asyncpg.PostgresConnectionError, asyncpg.OperatorInterventionError) as error:
            raise Unavailable(f"The connection to the database was lost: {error}") from None
        except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise Invalid(f"PostgreSQL says: {str(error)[:1000]}") from None
        finally:
            connection.terminate()

    async def _connect(self) -> Any:
        url = self._url
        if not self._allow_private:
            await asyncio.to_thread(
                require_public, URL.create("postgresql", host=url.host).render_as_string()
            )
        try:
            # Every part is given, or the driver would fill it in from the operator's PG* variables and files.
            return await asyncpg.connect(
                host=url.host,
                port=url.port or 5432,
                user=url.username,
                password=url.password or "",
                database=url.database,
                ssl=url.query.get("sslmode", "prefer"),
                timeout=_CONNECT_SECONDS,
                command_timeout=QUERY_SECONDS + 5,
                statement_cache_size=0,  # for PgBouncer
            )
        except (OSError, asyncpg.CannotConnectNowError, asyncpg.TooManyConnectionsError) as error:
            raise Unavailable(f"The database does not answer: {str(error) or 'timed out'}") from None
        except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise Refused(f"The database refused the connection: {error}") from None


def _cell(text: str | None, type: str) -> Cell:
    if text is None:
        return None
    if type == "bool":
        return text == "true"
    if type in _NUMBERS and len(text) <= 40 and (number := Decimal(text)).is_finite():
        if text.lstrip("-").isdigit():
            return int(text)
        if Decimal(repr(float(text))) == number:  # else it stays text, with all its digits
            return float(text)
    return shortened(text)
