"""What a task's workflow does: open its channel, hand it to whoever handles its kind, and settle it."""

import asyncio
from datetime import datetime

from sqlalchemy import update

from turnout.channels.messages import Messages
from turnout.channels.notices import Notices
from turnout.channels.outbox import Outbox
from turnout.channels.presses import Presses
from turnout.channels.tables import News, Task
from turnout.channels.visit import Visit
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.fields import View
from turnout.core.jobs import ChannelJob
from turnout.core.roles.channel import Pressed
from turnout.core.roles.credentials import ChannelCredentials
from turnout.core.settings import Settings
from turnout.workspaces.connections import Connections

RECENT_FAILURES = 5


class Failure(View):
    error: str
    created_at: datetime


class Tasks:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        connections: Connections,
        messages: Messages,
        presses: Presses,
        notices: Notices,
    ) -> None:
        self._settings = settings
        self._db = db
        self._connections = connections
        self._messages = messages
        self._presses = presses
        self._notices = notices

    async def carry_out(self, job: ChannelJob) -> float | None:
        """Safe to repeat. None once it is done; else how many seconds to wait for a person, at most."""
        async with self._db.read() as session:
            task = await Task.find(session, job.workspace_id, job.task_id)
        _, credentials = await self._connections.choose(
            task.workspace_id, ChannelCredentials, task.connection_id
        )
        channel = await asyncio.to_thread(credentials.channel, self._settings)  # it may load a library
        visit, wait = Visit(self._db, task, credentials, channel, Outbox(self._db, channel, task)), None
        if isinstance(task.matter, News):
            await self._notices.tell(visit, task.matter)
        elif isinstance(task.matter, Pressed):
            await self._presses.act(visit, task.matter)
        else:
            wait = await self._messages.answer(visit, task.matter)
        await visit.save(status="settled")  # while one person is asked to confirm, others may speak
        return wait

    async def give_up(self, job: ChannelJob, reason: str) -> None:
        task = update(Task).filter_by(workspace_id=job.workspace_id, id=job.task_id)
        async with self._db.write() as session:
            await session.execute(task.values(status="settled", error=reason))

    async def failures(self, caller: Caller) -> list[Failure]:
        """The latest of what could not be delivered."""
        caller.require_admin()
        failed = Task.of(caller.workspace_id).filter_by(status="settled").where(Task.error.is_not(None))
        async with self._db.read() as session:
            rows = await session.scalars(failed.order_by(Task.number.desc()).limit(RECENT_FAILURES))
            return [Failure.model_validate(row) for row in rows]
