"""Unfinished runs whose workflow has ended: it was terminated, or one side came from a backup."""

from datetime import timedelta

import structlog
from sqlalchemy import select

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.jobs import Runner, Timing
from turnout.core.settings import Settings
from turnout.triage.records import GOING, UNFINISHED, Ending
from turnout.triage.tables import Run

STOPPED = "Its workflow was stopped in Temporal."
FORGOTTEN = (
    "Its workflow has ended, and the database does not know how, as after a restore from a backup. "
    "Look at the ticket for a pull request before you run it again."
)

log = structlog.get_logger(__name__)


class LostRuns:
    def __init__(self, settings: Settings, db: Database, runner: Runner) -> None:
        self._timing = Timing.of(settings)
        self._grace = timedelta(seconds=settings.lease_seconds)  # a run is stored before its workflow starts
        self._db = db
        self._runner = runner

    async def recover(self) -> None:
        """Restarts a run that Temporal does not know, or whose branch is known. Others are failed."""
        has_work = Run.status.in_(UNFINISHED) | (Run.comment == "owed")
        wanting = select(Run).where(has_work, Run.mode != "local", Run.created_at < now() - self._grace)
        async with self._db.read() as session:
            runs = (await session.scalars(wanting.options(*Run.without_bulk()))).all()
        for run in runs:
            if (state := await self._runner.state_of(run.workflow_id)) == "running":
                continue
            goes_on = state == "unknown" or (state == "completed" and run.head_commit)
            reason = None if goes_on else FORGOTTEN if state == "completed" else STOPPED
            await self.restart(run, end_because=reason, cancelled=state == "stopped")

    async def restart(self, lost: Run, *, end_because: str | None, cancelled: bool) -> None:
        """Starts a new workflow for the run. One that must end is marked as undoing, and so is undone."""
        async with self._db.write() as session:
            run = await Run.find(session, lost.workspace_id, lost.id, lock=True)
            if run.status not in UNFINISHED and run.comment != "owed":  # it ended after it was read
                return
            if end_because and run.status in GOING:
                run.begin_undoing(Ending(step=run.step_reached, reason=end_because, cancelled=cancelled))
        log.warning("A run had lost its workflow", run=run.id, ticket=run.issue_key)
        await self._runner.start_triage(run.job(self._timing))
