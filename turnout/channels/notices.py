"""Tells a repository's channel of its triages, in one thread for each ticket.

It reads what the runs have stored, so no triage waits for a channel or fails with it.
"""

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.channels import notice_posts
from turnout.channels.tables import News, Task
from turnout.channels.visit import Visit
from turnout.core.db.database import Database
from turnout.core.roles.channel import Thread
from turnout.core.roles.credentials import ChannelCredentials
from turnout.core.settings import Settings
from turnout.triage.tables import Run
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Connection, Repository

AT_A_TIME = 50


class Notices:
    def __init__(self, settings: Settings, db: Database, connections: Connections) -> None:
        self._public_url = settings.public_url
        self._db = db
        self._kinds = connections.kinds(ChannelCredentials)

    async def collect(self) -> None:
        """Stores a task for each run with a change that its channel has not been told of."""
        changed = select(Run).filter_by(has_news=True).order_by(Run.id).limit(AT_A_TIME)
        async with self._db.read() as session:
            if not await session.scalar(changed.with_only_columns(Run.id)):
                return  # without taking the write lock
        async with self._db.write() as session:
            runs = (await session.scalars(changed.with_for_update(skip_locked=True, key_share=True))).all()
            for run in runs:
                if run.is_live and (state := notice_posts.state_of(run)):
                    await self._owe(session, run, state)
            seen = update(Run).where(Run.id.in_([run.id for run in runs]))
            await session.execute(seen.values(has_news=False))

    async def tell(self, visit: Visit, news: News) -> None:
        """Shows the run as it stands now, whatever it was when the task was stored."""
        async with self._db.read() as session:
            run = await Run.find(session, visit.task.workspace_id, news.run_id)
            attempts = Run.of(run.workspace_id).filter_by(site=run.site, issue_key=run.issue_key, mode="live")
            newer = await session.scalars(
                attempts.where(Run.attempt > run.attempt).order_by(Run.attempt.desc())
            )
            latest = next(filter(notice_posts.state_of, newer), run)
        link = self._public_url and f"{self._public_url}/runs/{run.id}"
        head = await visit.outbox.put(visit.task.lane, news.thread, notice_posts.head(latest))
        for name, post in notice_posts.of(run, link).items():
            key = f"{visit.task.lane}/{run.id}/{name}"
            await visit.outbox.put(key, Thread(place=head.place, root=head.id), post)

    async def _owe(self, session: AsyncSession, run: Run, state: str) -> None:
        # A run that could not read its ticket has chosen no repository. Its project's default one is used.
        its_own = {"id": run.repository_id}
        wanted = its_own if run.repository_id else {"project_key": run.project_key, "component": ""}
        repository = await session.scalar(Repository.of(run.workspace_id).filter_by(**wanted))
        if not (repository and (place := repository.options.slack_channel)):
            return
        channels = Connection.of(run.workspace_id).where(Connection.kind.in_(self._kinds))
        if not (connection := await session.scalar(channels.order_by(Connection.id).limit(1))):
            return
        known = {"connection_id": connection.id, "key": f"run/{run.id}/{place}/{state}"}
        if not await session.scalar(select(Task.number).filter_by(**known)):
            lane = f"ticket/{place}/{run.site}/{run.issue_key}"
            news = News(thread=Thread(place=place), run_id=run.id)
            session.add(Task(workspace_id=run.workspace_id, lane=lane, matter=news, **known))
