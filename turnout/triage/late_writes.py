"""A write that got no answer may take effect after its retry or undo. This checks again, and cleans up."""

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

PAUSES = (0.5, 1, 4, 20, 120)  # between the checks, in units of lease_seconds: from 15 s to an hour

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
        await _undo_again(attempt)
        with suppress(TicketGone):
            await _tidy_ticket(attempt)
        if run.pull_state and run.ended_at:
            followed = await Followed.load(self._db, self._attempt_of, pull_job := run.pull_job(self._timing))
            if await _tidy_pull(followed):
                await self._runner.follow(pull_job)


async def _undo_again(attempt: Attempt) -> None:
    """Whatever an earlier undo kept for a person is kept again."""
    run, before = attempt.run, attempt.run.cleanup
    if run.ended_at and run.ending and run.ending.step != Step.UPDATE and not before.kept:
        found = await undo_writes(attempt)
        if (cleanup := before if found.kept else found) != run.cleanup:  # another check may have saved more
            await attempt.save(cleanup=cleanup)


async def _tidy_ticket(attempt: Attempt) -> None:
    """An outdated closing comment is deleted only after the new one is posted, so that one always exists."""
    run, tracker = attempt.run, await attempt.tracker()
    comments, own_id = await tracker.comments(run.issue_key), (await tracker.myself()).id
    ours = [each for each in comments if each.author and each.author.id == own_id]
    closing = [each for key, each in _signed(ours, run) if key == "outcome"]
    untrue = [each for each in closing if _omits_undone(each, run)]
    if run.ending and untrue and untrue == closing:
        await attempt.comment("outcome", ending_comment(run, run.ending))
    for comment in (*untrue, *_superfluous([each for each in ours if each not in untrue], run)):
        await tracker.delete_comment(run.issue_key, comment.id)


def _omits_undone(comment: IssueComment, run: Run) -> bool:
    """By each sentence's first words, which no tracker's markup alters."""
    is_declined = run.ending and run.ending.kind  # such a comment lists nothing
    openings = (" ".join(each.split()[:3]) for each in run.cleanup.undone)
    return not is_declined and any(each not in comment.body for each in openings)


async def _tidy_pull(followed: Followed) -> bool:
    """True if the commit of a revision that was given up was pushed after all, and needs its replies."""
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


def _superfluous(ours: Iterable[Post], run: Run, *, outdated: str | None = None) -> Iterator[Post]:
    """Of comments with the same signature, the first is kept: an approval counts only after the plan."""
    seen = {outdated}
    for key, post in _signed(ours, run):
        if key in seen:
            yield post
        seen.add(key)


def _signed(ours: Iterable[Post], run: Run) -> Iterator[tuple[str, Post]]:
    """With their keys. The account may be a person's too, who can end a comment by quoting Turnout's."""
    for post in ours:
        last_line = post.body.rstrip().rpartition("\n")[2].lstrip()
        signature = SIGNATURE.search(last_line)
        if signature and signature["marker"] == run.marker and not last_line.startswith((">", "bq.")):
            yield signature["key"], post
