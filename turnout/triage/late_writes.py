"""A write that got no answer may land after its retry or its undo. This looks again, and puts that right."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar

from sqlalchemy import select, update

from turnout.code.branches import holds
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.jobs import RecheckJob, Runner, Timing, TriageJob
from turnout.core.roles.reviews import Remark
from turnout.core.roles.tracker import IssueComment, TicketGone
from turnout.core.settings import Settings
from turnout.triage.attempt import Attempt, AttemptOf
from turnout.triage.command_text import SIGNATURE
from turnout.triage.comments import ending_comment
from turnout.triage.following.followed import Followed
from turnout.triage.following.tables import Revision
from turnout.triage.records import Step
from turnout.triage.tables import Run
from turnout.triage.undo import undo_writes

PAUSES = (0.5, 1, 4, 20, 120)  # between the looks, in leases: from 15 s to an hour

Post = TypeVar("Post", IssueComment, Remark)


class LateWrites:
    def __init__(self, settings: Settings, db: Database, attempt_of: AttemptOf, runner: Runner) -> None:
        self._timing = Timing.of(settings)
        self._lease = settings.lease_seconds
        self._db = db
        self._attempt_of = attempt_of
        self._runner = runner

    async def start_rechecks(self) -> None:
        unanswered = (Run.unanswered_writes > 0) & (
            Run.unanswered_since < now() - timedelta(seconds=self._lease / 3)
        )
        async with self._db.read() as session:
            runs = (await session.scalars(select(Run).where(unanswered).options(*Run.without_bulk()))).all()
        for run in runs:
            pauses = [each * self._lease for each in PAUSES]
            await self._runner.start_recheck(RecheckJob(job=run.job(self._timing), pause_seconds=pauses))
            async with self._db.write() as session:  # unless there has been another write since
                same = update(Run).filter_by(id=run.id, unanswered_writes=run.unanswered_writes)
                await session.execute(same.values(unanswered_writes=0))

    async def recheck(self, job: TriageJob) -> None:
        async with self._db.read() as session:
            run = await Run.of_job(session, job)
        attempt = self._attempt_of(run)
        has_undone_more = await _undo_again(attempt)
        with suppress(TicketGone):
            await _tidy_ticket(attempt, has_undone_more=has_undone_more)
        if run.pull_state and run.ended_at:
            followed = await Followed.load(self._db, self._attempt_of, pull_job := run.pull_job(self._timing))
            if await _tidy_pull(followed):
                await self._runner.follow(pull_job)


async def _undo_again(attempt: Attempt) -> bool:
    run = attempt.run
    if not (run.ended_at and run.ending and run.ending.step != Step.UPDATE):
        return False
    before, found = run.cleanup, await undo_writes(attempt)
    if not (more := [each for each in found.undone if each not in before.undone]):
        await attempt.save(cleanup=before)
        return False
    await attempt.save(cleanup=found.model_copy(update={"undone": [*before.undone, *more]}))
    return True


async def _tidy_ticket(attempt: Attempt, *, has_undone_more: bool) -> None:
    run, tracker = attempt.run, await attempt.tracker()
    comments, own_id = await tracker.comments(run.issue_key), (await tracker.myself()).id
    ours = [each for each in comments if each.author and each.author.id == own_id]
    is_outdated = has_undone_more and run.comment == "posted"
    for comment in _superfluous(ours, run, outdated="outcome" if is_outdated else None):
        await tracker.delete_comment(run.issue_key, comment.id)
    if is_outdated and run.ending:
        await attempt.comment_once("outcome", ending_comment(run, run.ending))


async def _tidy_pull(followed: Followed) -> bool:
    """True if the commit of a revision that was given up has landed after all, and is to be answered for."""
    last = followed.revisions[-1] if followed.revisions else None
    landed = None
    if last and last.commit and last.ended_at and last.outcome != "pushed":
        remote = await followed.attempt.remote()
        head = await remote.head_of(followed.branch)
        landed = last if head and await holds(remote, head, last.commit) else None
    reviews, number = await followed.reviews(), followed.pull.number
    remarks, own_login = await reviews.remarks(number), await reviews.own_login()
    ours = [each for each in remarks if each.author and each.author.login == own_login]
    for remark in _superfluous(ours, followed.run, outdated=f"revision{landed.number}" if landed else None):
        await reviews.delete(number, remark)
    if landed:
        async with followed.editing() as session:
            followed.pull.due_at = followed.pull.changed_at = now()
            reopened = update(Revision).filter_by(id=landed.id)
            await session.execute(reopened.values(outcome="pushed", reason=None, ended_at=None))
    return landed is not None


def _superfluous(ours: Iterable[Post], run: Run, *, outdated: str | None) -> Iterator[Post]:
    """Of those under one signature, the first stays: an approval counts only after the plan."""
    seen = {outdated}
    for post in ours:
        if (signature := SIGNATURE.search(post.body)) and signature["marker"] == run.marker:
            if signature["key"] in seen:
                yield post
            seen.add(signature["key"])
