"""One look at a pull request: read the host afresh, and do what has become due."""

from collections.abc import Sequence
from datetime import timedelta

import structlog
from sqlalchemy import select, update

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Refused, TurnoutError, Unavailable
from turnout.core.jobs import PullJob, RevisionJob
from turnout.core.payloads import Sighting
from turnout.core.redaction import redact
from turnout.core.roles.comment import Heading, Link, Paragraph
from turnout.core.roles.reviews import Check, PullStatus, Reviews
from turnout.core.settings import Settings
from turnout.triage.attempt import AttemptOf
from turnout.triage.control import Control
from turnout.triage.following import causes
from turnout.triage.following.followed import Followed, cut_short
from turnout.triage.following.records import OVERTAKEN
from turnout.triage.following.remarks import hear
from turnout.triage.following.tables import Revision
from turnout.triage.tables import Run

FRESH_FOR = timedelta(hours=1)
LONGEST_PAUSE = timedelta(minutes=15)
QUIET_FOR = timedelta(hours=6)
WITHOUT_POLLING = timedelta(hours=1)  # hosts do not resend a webhook that was missed

log = structlog.get_logger(__name__)


def pause_between_looks(settings: Settings, idle: timedelta) -> timedelta:
    if not (usual := timedelta(seconds=settings.poll_seconds)):
        return WITHOUT_POLLING
    return max(usual, min(usual * (idle / FRESH_FOR), LONGEST_PAUSE))


class Follower:
    def __init__(self, settings: Settings, db: Database, attempt_of: AttemptOf, control: Control) -> None:
        self._settings = settings
        self._db = db
        self._attempt_of = attempt_of
        self._control = control

    async def look(self, job: PullJob) -> Sighting:
        """A failure is stored for people to see, and the next look is its retry."""
        followed = await Followed.load(self._db, self._attempt_of, job)
        was_due_at, failure = followed.pull.due_at, None
        try:
            await _look(followed)
        except TurnoutError as error:
            log.warning("A pull request could not be read", because=str(error))
            failure = error
        is_over = followed.run.pull_state != "open" and not failure
        async with followed.editing():
            pull = followed.pull
            pull.problem = redact(str(failure)) if failure else None
            pull.failed_looks = pull.failed_looks + 1 if failure else 0
            pause = pause_between_looks(self._settings, now() - pull.changed_at)
            if failure:
                backed_off = self._settings.first_retry_seconds * 2 ** min(pull.failed_looks - 1, 20)
                asked_for = timedelta(seconds=getattr(failure, "retry_after", None) or 0)
                pause = asked_for or min(timedelta(seconds=backed_off), LONGEST_PAUSE)
            if pull.due_at == was_due_at:  # else a webhook came during this look
                pull.due_at = now() + pause
        revision = followed.under_way
        return Sighting(
            is_over=is_over,
            again_in_seconds=pause.total_seconds(),
            revision=revision and RevisionJob(job=job, number=revision.number, why=revision.why),
        )

    async def tell_ticket(self, job: PullJob) -> str:
        """Tells how the pull request ended. Until then it stays due, in case the workflow is lost."""
        followed, due_at = await Followed.load(self._db, self._attempt_of, job), None
        try:
            return await self._tell(followed)
        except BaseException as error:
            if isinstance(error, Unavailable) or not isinstance(error, TurnoutError):
                due_at = now() + LONGEST_PAUSE
            raise
        finally:
            async with followed.editing():
                followed.pull.due_at = due_at

    async def _tell(self, followed: Followed) -> str:
        attempt, run, status = followed.attempt, followed.run, followed.options.merged_status
        await self._control.release(run.workspace_id)  # a ticket may be waiting for max_open_pulls
        if followed.is_switched_off or followed.pull.following in ("stopped", "unasked"):
            return f"{str(run.pull_state).capitalize()}, and not followed"
        if run.pull_state == "closed" and run.pull_request:
            link = Link("Pull request", f"{run.repository_name}#{followed.pull.number}", run.pull_request.url)
            again = Paragraph('For a fresh fix, comment "/turnout retry" with any hint.', "Next")
            await attempt.comment_once("closed", [Heading("The fix was closed without a merge"), link, again])
            return "Closed without a merge"
        if run.pull_state == "merged" and status:
            try:
                await (await attempt.tracker()).move_to(run.issue_key, status)
            except Refused as refusal:
                why = Paragraph(f"The ticket could not be moved to {status}. {refusal}")
                await attempt.comment_once("merged", [Heading("The fix was merged"), why])
        return str(run.pull_state).capitalize()


async def _look(followed: Followed) -> None:
    reviews = await followed.reviews()
    status = await reviews.status(followed.pull.number)
    await _record(followed, status)
    if status.state != "open" or followed.is_switched_off or _is_quiet(followed, status):
        return
    remarks, own_login = await reviews.remarks(followed.pull.number), await reviews.own_login()
    posted = followed.posted(remarks, own_login)
    await hear(followed, reviews, remarks, own_login)
    is_free = followed.pull.following == "on" and not followed.under_way
    if is_free and (revision := await causes.for_review(followed, reviews, remarks)):
        await causes.begin(followed, revision, status.head_commit)
        is_free = False
    elif followed.under_way and followed.pull.memory.asked_by:
        number = followed.under_way.number
        async with followed.editing():
            followed.pull.memory.notify(f"next{number}", f"Noted. Its turn comes after revision {number}.")
    await _post_notices(followed, reviews, posted)  # now, since a reviewer is waiting
    checks = await _tend(followed, reviews, status) if is_free else []
    await _post_notices(followed, reviews, posted)
    is_settled = not (
        followed.under_way or followed.pull.waiting_for or any(each.state == "pending" for each in checks)
    )
    if is_settled and now() - followed.pull.changed_at > FRESH_FOR:
        async with followed.editing():
            memory = followed.pull.memory
            memory.updated_at, memory.quiet_until = status.updated_at, now() + QUIET_FOR


def _is_quiet(followed: Followed, status: PullStatus) -> bool:
    """An idle pull request is checked with one request. ETags are not enough: each new token resets them."""
    memory, has_news = followed.pull.memory, now() - followed.pull.changed_at < FRESH_FOR
    is_as_it_was = status.merges_cleanly and status.updated_at and status.updated_at == memory.updated_at
    return bool(is_as_it_was and not has_news and memory.quiet_until and now() < memory.quiet_until)


async def _record(followed: Followed, status: PullStatus) -> None:
    working, head = followed.under_way, status.head_commit
    began_at = working.parent_commit if working and not (working.commit or working.outcome) else None
    # A host's API can lag behind a push, so the head is read with git.
    is_overtaken = began_at not in (None, head) and began_at != await (
        await followed.attempt.remote()
    ).head_of(followed.branch)
    async with followed.editing() as session:
        pull = followed.pull
        if head != pull.head_commit:
            pull.head_commit, pull.changed_at = head, now()
        ours = await session.scalars(select(Revision.commit).filter_by(run_id=pull.id))  # one may be new
        pull.has_persons_commit |= head not in {followed.run.head_commit, *ours}
        pull.merged_at = status.merged_at or pull.merged_at or now() if status.state == "merged" else None
        pull.waiting_for = None
        if status.state != followed.run.pull_state:
            await session.execute(update(Run).filter_by(id=pull.id).values(pull_state=status.state))
        if status.state != "open":
            await cut_short(session, pull.id, "dropped", f"The pull request was {status.state}.")
        elif followed.is_switched_off:
            await cut_short(session, pull.id, "dropped", "Following was switched off for the repository.")
        elif is_overtaken:
            await cut_short(session, pull.id, "overtaken", OVERTAKEN)
    followed.run.pull_state = status.state


async def _tend(followed: Followed, reviews: Reviews, status: PullStatus) -> list[Check]:
    """Handles conflicts, failed checks and marking as ready. Returns the checks that it read."""
    await _ask_reviewers(followed, reviews)
    revision = await causes.for_conflict(followed, status)
    checks = [] if revision else await reviews.checks(status.head_commit)
    if revision := revision or await causes.for_checks(followed, reviews, status, checks):
        await causes.begin(followed, revision, status.head_commit)
        return checks
    await causes.say_if_idle(followed)
    if _is_ready(followed, status, checks):
        try:
            await reviews.mark_ready(followed.pull.number)
            said = "It is proven and its checks pass, so it is marked as ready for review."
        except Refused as refusal:
            said = f"It is proven and its checks pass, but it could not be marked as ready. {refusal}"
        async with followed.editing():
            followed.pull.memory.marked_ready = True  # only once: a person may make it a draft again
            followed.pull.memory.notify("ready", said)
    return checks


async def _ask_reviewers(followed: Followed, reviews: Reviews) -> None:
    if not followed.options.reviewers or followed.pull.memory.asked_reviewers:
        return
    refusal = None
    try:
        await reviews.request_review(followed.pull.number, followed.options.reviewers)
    except Refused as error:
        refusal = error
    async with followed.editing():
        followed.pull.memory.asked_reviewers = True
        if refusal:
            followed.pull.memory.notify("reviewers", f"Not every reviewer could be asked. {refusal}")


def _is_ready(followed: Followed, status: PullStatus, checks: Sequence[Check]) -> bool:
    """Having no checks does not count as passing: CI may not have begun."""
    memory, (commit, proof) = followed.pull.memory, followed.last_proof
    is_proven = commit == status.head_commit and proof is not None and proof.status == "proven"
    is_green = bool(checks) and all(each.state == "passed" for each in checks)
    is_wanted = followed.options.mark_ready and status.draft and not memory.marked_ready
    return is_wanted and is_proven and is_green and memory.unmergeable_at != commit


async def _post_notices(followed: Followed, reviews: Reviews, posted: set[str]) -> None:
    for notice in list(followed.pull.memory.outbox):
        if notice.key not in posted:
            try:
                comment = followed.signed(notice.key, [Paragraph(redact(notice.text))])
                async with followed.attempt.awaiting_answer():
                    await reviews.comment(followed.pull.number, comment)
            except Refused as refusal:  # as in a locked conversation. It must not block the others
                log.warning("A notice was not posted", because=str(refusal))
        async with followed.editing():
            memory = followed.pull.memory
            memory.outbox = [each for each in memory.outbox if each.key != notice.key]
