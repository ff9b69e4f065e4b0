"""Circuit breakers: a connection is paused while it keeps failing, or has asked for a wait.

Its row holds the count and the pause, so that every process heeds them and an admin sees them.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from weakref import WeakValueDictionary

import structlog
from sqlalchemy import select, update

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Paused, TurnoutError, Unavailable
from turnout.core.redaction import redact
from turnout.core.settings import Settings
from turnout.workspaces.tables import Connection

CALLS_AT_ONCE = 16  # of one connection in one process. Each may hold a thread and a whole reply
FAILURES_BEFORE_PAUSE = 5
LONGEST_PAUSE_SECONDS = 300
LONGEST_ASKED_SECONDS = 3600
HEALTHY = {"failures": 0, "last_failure": None, "paused_until": None}

log = structlog.get_logger(__name__)


class Breakers:
    def __init__(self, settings: Settings, db: Database) -> None:
        self._settings = settings
        self._db = db
        self._lines = WeakValueDictionary[int, asyncio.Semaphore]()

    def of(self, connection_id: int, *, is_test: bool = False) -> "ConnectionBreaker":
        """A connection test ignores a pause, and ends it if the service answers."""
        lines = self._lines.setdefault(connection_id, asyncio.Semaphore(CALLS_AT_ONCE))
        return ConnectionBreaker(self._settings, self._db, connection_id, lines, is_test)


@dataclass(frozen=True)
class ConnectionBreaker:
    settings: Settings
    db: Database
    id: int
    lines: asyncio.Semaphore
    is_test: bool

    @asynccontextmanager
    async def call(self) -> AsyncIterator[None]:
        async with self.lines:
            known = select(Connection.failures, Connection.last_failure, Connection.paused_until)
            async with self.db.read() as session:
                row = (await session.execute(known.filter_by(id=self.id))).first()
            failures, why, until = row or (0, None, None)
            if until and not self.is_test and (left := (until - now()).total_seconds()) > 0:
                raise Paused(f"{why} The connection is paused for {left:.0f} s.", retry_after=left)
            try:
                yield
            except Unavailable as error:
                with suppress(Unavailable):  # the service's failure says more than the database's
                    await self._count(error)
                raise
            except TurnoutError:  # a refusal shows that the service is up
                await self._clear(failures)
                raise
            await self._clear(failures)

    async def _count(self, error: Unavailable) -> None:
        async with self.db.write(alone=True) as session:
            if not (row := await session.get(Connection, self.id, with_for_update={"key_share": True})):
                return
            # Calls that were under way when the pause began do not lengthen it.
            if not (row.paused_until and row.paused_until > now()):
                row.failures += 1
            row.last_failure = redact(str(error))
            if seconds := self._pause(row.failures, error.retry_after):
                row.paused_until = max(now() + timedelta(seconds=seconds), row.paused_until or now())
                log.warning("A connection is paused", connection=self.id, seconds=seconds, because=str(error))

    def _pause(self, failures: int, asked: float | None) -> float:
        if asked:
            return min(asked, LONGEST_ASKED_SECONDS)
        if failures < FAILURES_BEFORE_PAUSE:
            return 0
        first = FAILURES_BEFORE_PAUSE * self.settings.first_retry_seconds
        return min(first * 2.0 ** min(failures - FAILURES_BEFORE_PAUSE, 20), LONGEST_PAUSE_SECONDS)

    async def _clear(self, failures: int) -> None:
        """Unless another call has failed since this one began, and perhaps been told to wait."""
        if not failures:
            return
        with suppress(Unavailable):  # the call took effect, so its caller must get the result
            async with self.db.write(alone=True) as session:
                await session.execute(
                    update(Connection).filter_by(id=self.id, failures=failures).values(HEALTHY)
                )
