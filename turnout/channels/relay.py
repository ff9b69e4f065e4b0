import asyncio
import time
from contextlib import suppress
from datetime import timedelta

import structlog
from sqlalchemy import Select, bindparam, exists, func, select, update
from sqlalchemy.orm import aliased

from turnout.channels.inbox import ChannelInbox
from turnout.channels.notices import Notices
from turnout.channels.tables import Task
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Unavailable
from turnout.core.jobs import Runner, Timing
from turnout.core.roles.channel import Pressed
from turnout.core.settings import Settings

IDLE_SECONDS = 0.5
CALM_SECONDS = 0.08
TICK_SECONDS = 0.01
LONGEST_GIVING_WAY_SECONDS = 1
AT_A_TIME = 20
LONGEST_TURN = timedelta(minutes=5)  # after this, a task no longer blocks the later ones of its lane

log = structlog.get_logger(__name__)


class ChannelRelay:
    """Starts the workflow of each task that is next in its lane. Several processes may start the same one."""

    def __init__(
        self, settings: Settings, db: Database, inbox: ChannelInbox, notices: Notices, runner: Runner
    ) -> None:
        self._settings = settings
        self._db = db
        self._inbox = inbox
        self._notices = notices
        self._runner = runner

    async def run(self) -> None:
        while True:
            self._inbox.arrived.clear()
            try:
                await self._notices.collect()
                due = await self._due()
                for task in sorted(due, key=lambda each: not isinstance(each.matter, Pressed)):
                    await self._start(task)
                    await _give_way()
                if not due:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._inbox.arrived.wait(), IDLE_SECONDS)
            except Unavailable as error:
                log.warning("Messages are waiting in the inbox", because=str(error))
                await asyncio.sleep(self._settings.first_retry_seconds)
            except Exception:
                log.exception("The channels' relay failed, and will try again")
                await asyncio.sleep(self._settings.first_retry_seconds)

    async def _due(self) -> list[Task]:
        async with self._db.read() as session:
            return list(await session.scalars(_DUE, {"long_ago": now() - LONGEST_TURN}))

    async def _start(self, task: Task) -> None:
        await self._runner.start_channel_task(task.job(Timing.of(self._settings)))
        still_pending = update(Task).filter_by(number=task.number, status="pending")
        async with self._db.write() as session:
            await session.execute(still_pending.values(status="started", started_at=now()))


def _tasks_whose_turn_has_come() -> Select[Task]:
    before = aliased(Task)
    is_held_up = exists().where(
        (before.connection_id == Task.connection_id) & (before.lane == Task.lane),
        before.number < Task.number,
        (before.status == "pending")
        | ((before.status == "started") & (before.started_at > bindparam("long_ago"))),
    )
    # Workspaces take turns, so that one's backlog does not hold up another.
    place = func.row_number().over(partition_by=Task.workspace_id, order_by=Task.number)
    due = select(Task).where(Task.status == "pending", ~is_held_up)
    return due.order_by(place, Task.number).limit(AT_A_TIME)


_DUE = _tasks_whose_turn_has_come()  # built once, since an idle process runs it twice a second


async def _give_way() -> None:
    """Waits until the event loop is idle for a moment, so that incoming events are acknowledged first.

    The workflows that it starts may run in the process that receives those events.
    """
    began = calm_since = time.monotonic()
    while (before := time.monotonic()) < min(calm_since + CALM_SECONDS, began + LONGEST_GIVING_WAY_SECONDS):
        await asyncio.sleep(TICK_SECONDS)
        if time.monotonic() - before > 2 * TICK_SECONDS:
            calm_since = time.monotonic()
