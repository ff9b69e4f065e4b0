"""Wakes the workflows of pull requests. Their due times are stored, so a lost signal does no harm."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

import structlog
from sqlalchemy import ColumnElement, false, select, update

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Unavailable
from turnout.core.jobs import PullJob, Runner, Timing
from turnout.core.roles.feed import PullNews
from turnout.core.settings import Settings
from turnout.triage.following.tables import FollowedPull
from turnout.triage.tables import Run

log = structlog.get_logger(__name__)


class Waking:
    def __init__(self, settings: Settings, db: Database, runner: Runner) -> None:
        self._timing = Timing.of(settings)
        self._grace = timedelta(seconds=settings.lease_seconds)
        self._db = db
        self._runner = runner

    async def make_due(self, workspace_id: UUID, news: PullNews) -> list[PullJob]:
        """A webhook only makes the pull request be read again. Its content is not used."""
        its_commit = FollowedPull.head_commit == news.head_commit if news.head_commit else false()
        its_base = Run.base_branch == news.base_branch if news.base_branch else false()
        is_open = Run.pull_state == "open"
        named = (FollowedPull.number == news.number) & (Run.pull_state != "merged")  # or it is reopened
        ours = (FollowedPull.workspace_id == workspace_id) & (
            FollowedPull.repository == news.repository.lower()
        )
        return [
            *await self._make_due(ours & (named | (is_open & its_commit)), changed_at=now()),
            *await self._make_due(ours & is_open & its_base),
        ]

    async def wake(self, jobs: Sequence[PullJob]) -> None:
        try:
            for job in jobs:
                await self._runner.follow(job)
        except Unavailable as error:
            log.warning("A pull request's workflow could not be woken, and will be later", because=str(error))

    async def wake_overdue(self) -> None:
        """Wakes those whose signal or workflow was lost, or that an earlier release opened without one."""
        await self.wake(await self._make_due(FollowedPull.due_at < now() - self._grace))

    async def jobs(self, which: ColumnElement[bool]) -> list[PullJob]:
        """Only of runs that have ended: until then, an undo may take the pull request away."""
        with_pull = select(Run).join(FollowedPull, FollowedPull.id == Run.id).options(*Run.without_bulk())
        async with self._db.read() as session:
            runs = await session.scalars(
                with_pull.where(Run.ended_at.is_not(None), Run.pull_state.is_not(None), which)
            )
            return [run.pull_job(self._timing) for run in runs]

    async def _make_due(self, which: ColumnElement[bool], **more: datetime) -> list[PullJob]:
        if jobs := await self.jobs(which):
            async with self._db.write() as session:
                those = FollowedPull.id.in_([each.run_id for each in jobs])
                await session.execute(update(FollowedPull).where(those).values(due_at=now(), **more))
        return jobs
