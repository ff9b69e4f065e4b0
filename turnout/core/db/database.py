import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import structlog
from sqlalchemy import (
    ColumnElement,
    Engine,
    Executable,
    Row,
    bindparam,
    event,
    exc,
    insert,
    make_url,
    select,
    text,
    true,
)
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry

from turnout.core.db.base import Table
from turnout.core.errors import NotConfigured, Unavailable
from turnout.core.storable import stored_json, whole_json

TRUSTED_IDLE_SECONDS = 0.5
STATEMENT_SECONDS = 60
PROMPT_SECONDS = 7  # senders of webhooks give up after 10

_OUTAGE = "The database is unavailable. Turnout's log has the cause."
_ALWAYS = true()
_DRIVERS = {
    "sqlite": "sqlite+aiosqlite",
    "postgresql": "postgresql+asyncpg",
    "postgres": "postgresql+asyncpg",
}

Result = TypeVar("Result")
_EITHER_ENGINE: dict[str, Any] = {
    "hide_parameters": True,
    "json_serializer": stored_json,
    "json_deserializer": lambda text: json.loads(whole_json(text)),  # old rows may hold lone surrogates
}

_Step = Callable[[AsyncSession], Awaitable[None]]
_FIRST_STEPS: ContextVar[list[_Step] | None] = ContextVar("first_steps", default=None)

log = structlog.get_logger(__name__)


class Database:
    def __init__(self, url: str) -> None:
        try:
            given = make_url(url)
            address = given.set(drivername=_DRIVERS[given.get_backend_name()])
        except (exc.ArgumentError, KeyError, ValueError):
            raise NotConfigured(
                "TURNOUT_DATABASE_URL must look like postgresql://user:password@host:5432/name."
            ) from None
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self._writer_queue: AbstractAsyncContextManager[None] = nullcontext()
        self._slow_lane: AbstractAsyncContextManager[None] = nullcontext()
        if self.is_sqlite:
            self.engine = create_async_engine(address, connect_args={"timeout": 5}, **_EITHER_ENGINE)
            event.listen(self.engine.sync_engine, "connect", _set_up_sqlite)
            # SQLite's own busy handler sleeps and lets latecomers overtake; a lock serves writers in turn.
            self._writer_queue = asyncio.Lock()
            # Transactions join that queue one at a time, so that an `insert` waits for one of them at most.
            self._slow_lane = asyncio.Lock()
            self._transactional = self.engine
        else:
            options = {
                "timeout": 5,
                "command_timeout": STATEMENT_SECONDS,
                "ssl": address.query.get("sslmode"),
            }
            self.engine = create_async_engine(
                address.difference_update_query(["sslmode"]),
                pool_size=20,
                max_overflow=0,  # a connection past the pool is opened anew for each use
                pool_use_lifo=True,  # the connection that was just used needs no ping
                isolation_level="AUTOCOMMIT",  # a read sees the same, without BEGIN and ROLLBACK
                connect_args=options,
                **_EITHER_ENGINE,
            )
            _ping_after_a_pause(self.engine.sync_engine)
            self._transactional = self.engine.execution_options(isolation_level="READ COMMITTED")

    def read(self) -> AbstractAsyncContextManager[AsyncSession]:
        return _session(self.engine)

    def scan(self) -> AbstractAsyncContextManager[AsyncSession]:
        """A read that can `stream`, for which PostgreSQL needs a transaction."""
        return _session(self._transactional)

    @asynccontextmanager
    async def write(self, *, alone: bool = False) -> AsyncIterator[AsyncSession]:
        """One transaction. Keep it short: on SQLite every other writer waits for it.

        One that is `alone` is no part of its caller's work, and so leaves out the step of `with_every_write`.
        """
        async with (
            self._slow_lane,
            self._writer_queue,
            _session(self._transactional) as session,
            session.begin(),
        ):
            if self.is_sqlite:
                await session.execute(text("BEGIN IMMEDIATE"))
            for step in () if alone else _FIRST_STEPS.get() or ():
                await step(session)
            yield session

    async def promptly(self, work: Coroutine[Any, Any, Result]) -> Result:
        """For a few quick statements that somebody waits for. If it gives up, a write may still land."""
        if self.is_sqlite:  # a file does not hang, and a writer only waits for its turn
            return await work
        task = asyncio.create_task(work)
        try:
            done, _ = await asyncio.wait([task], timeout=PROMPT_SECONDS)
        finally:
            task.cancel()  # without waiting for it, since the driver first asks the server to stop
        if not done:
            log.error("The database is unavailable", cause=f"It did not answer within {PROMPT_SECONDS} s.")
            raise Unavailable(_OUTAGE)
        return task.result()

    async def row(
        self, query: Executable, values: dict[str, Any] | None = None
    ) -> Row[*tuple[Any, ...]] | None:
        """The first row of plain columns, `promptly`, and without the cost of a session."""

        async def read() -> Row[*tuple[Any, ...]] | None:
            with _outage_as_unavailable():
                async with self.engine.connect() as connection:
                    return (await connection.execute(query, values)).first()

        return await self.promptly(read())

    async def insert(self, row: Table, when: ColumnElement[bool] = _ALWAYS, **more: object) -> bool:
        """Commits one row `promptly`, at half the cost of `write`. The row learns no defaults.

        False if `when` does not hold. Build that once: it takes the row's values and `more` as parameters.
        """
        values = {name: value for name, value in vars(row).items() if name in row.__table__.c}
        statement = _insert_when(type(row), tuple(values), when)

        async def write() -> bool:
            with _outage_as_unavailable():
                async with self._writer_queue, self.engine.connect() as connection:
                    return bool((await connection.execute(statement, values | more)).rowcount)

        return await self.promptly(write())

    @contextmanager
    def with_every_write(self, step: _Step) -> Iterator[None]:
        """Each transaction begun in this block starts with `step`, and so commits it with its own changes."""
        token = _FIRST_STEPS.set(steps := [step])
        try:
            yield
        finally:
            steps.clear()  # a task that the block started keeps the list
            _FIRST_STEPS.reset(token)

    async def ping(self) -> None:
        await self.row(text("SELECT 1"))

    async def aclose(self) -> None:
        await self.engine.dispose()


@cache
def _insert_when(table: type[Table], names: tuple[str, ...], when: ColumnElement[bool]) -> Executable:
    columns = table.__table__.c
    values = select(*(bindparam(name, type_=columns[name].type) for name in names))
    return insert(table).from_select(names, values.where(when))


@asynccontextmanager
async def _session(engine: AsyncEngine) -> AsyncIterator[AsyncSession]:
    with _outage_as_unavailable():
        async with AsyncSession(engine, expire_on_commit=False) as session:
            yield session


def _ping_after_a_pause(engine: Engine) -> None:
    """An idle connection may have been cut. To ping a busy one too would double the round trips."""

    @event.listens_for(engine, "checkin")
    def note_time(connection: object, entry: ConnectionPoolEntry) -> None:
        entry.info["idle_since"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def ping(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
        if time.monotonic() - entry.info.get("idle_since", math.inf) > TRUSTED_IDLE_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except Exception as error:
                raise exc.InvalidatePoolError from error  # the pool then connects anew


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")


@contextmanager
def _outage_as_unavailable() -> Iterator[None]:
    try:
        yield
    except (exc.IntegrityError, exc.ProgrammingError):
        raise
    except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
        # The cause may name the host or the user, and the message reaches callers and tickets.
        log.error("The database is unavailable", cause=str(getattr(error, "orig", error)) or repr(error))
        raise Unavailable(_OUTAGE) from error
