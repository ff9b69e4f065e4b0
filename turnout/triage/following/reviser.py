"""What the revision workflow's activities do: write and prove, push, answer, end."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import select, update

from turnout.code.branches import change_of, holds
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import OverBudget, Refused, TurnoutError
from turnout.core.jobs import RevisionJob, Runner
from turnout.core.payloads import StepResult
from turnout.core.redaction import redact, redact_code
from turnout.core.roles.reviews import Reviews
from turnout.llm.ledger import Account, usage_of
from turnout.llm.messages import Completion, Message, ToolSpec
from turnout.triage.attempt import AttemptOf, Superseded
from turnout.triage.endings import Declined
from turnout.triage.fixer.progress import Progress
from turnout.triage.fixer.revising import FailedCheck, Start
from turnout.triage.following import answers, causes
from turnout.triage.following.checks import LOG_CHARS, what_failed
from turnout.triage.following.followed import Followed, cut_short
from turnout.triage.following.records import OVERTAKEN, Outcome
from turnout.triage.following.tables import Revision
from turnout.triage.stages import Fixed
from turnout.triage.steps.fixer_setup import fixer_at
from turnout.triage.tables import Run


@dataclass
class _Taken:
    """A revision that one activity has claimed."""

    followed: Followed
    revision: Revision

    @property
    def account(self) -> Account:
        return replace(self.followed.attempt.account, revision=self.revision.number)

    async def save(self, **values: Any) -> None:
        ours = update(Revision).filter_by(id=self.revision.id, fence=self.revision.fence)
        async with self.followed.attempt.db.write() as session:
            if not await session.scalar(
                ours.values(fence=self.revision.fence, **values).returning(Revision.id)
            ):
                raise Superseded("The revision was cut short, or a newer try has taken it over.")
        for name, value in values.items():
            setattr(self.revision, name, value)

    async def end_with(self, outcome: Outcome, reason: str) -> StepResult:
        await self.save(outcome=outcome, reason=reason)
        return StepResult(summary=f"No commit: {outcome}", ends_run=True)


class Reviser:
    def __init__(self, db: Database, attempt_of: AttemptOf, runner: Runner) -> None:
        self._db = db
        self._attempt_of = attempt_of
        self._runner = runner

    async def write(self, job: RevisionJob) -> StepResult:
        """Have the fixer change the branch's head, and prove the whole change. Writes nothing outside."""
        taken = await self._take(job)
        revision = taken.revision
        if revision.outcome:
            return StepResult(summary=revision.outcome, ends_run=True)
        if revision.start is None and (reason := await _prepare(taken)):
            return await taken.end_with("overtaken", reason)
        if revision.submission is None:
            try:
                await _run_fixer(taken)
            except Declined as declined:
                is_answer = revision.cause != "conflict" and declined.kind != "unproven"
                reason = " ".join([str(declined), *declined.questions])
                return await taken.end_with("answered" if is_answer else "failed", reason)
        assert revision.submission and revision.start
        if not (revision.diff or revision.cause == "conflict"):
            return await taken.end_with("answered", revision.submission.summary)
        assert revision.proof
        if revision.proof.broken or (revision.start.must_be_proven and revision.proof.status != "proven"):
            return await taken.end_with(
                "failed", f"The change is not proven with it. {revision.proof.reason}"
            )
        return StepResult(summary=answers.gist(revision))

    async def push(self, job: RevisionJob) -> StepResult:
        taken = await self._take(job)
        followed, revision = taken.followed, taken.revision
        if revision.outcome:
            return StepResult(summary=revision.outcome, ends_run=True)
        assert revision.progress and revision.parent_commit and revision.base_commit
        if not await _has_landed(taken):
            status = await (await followed.reviews()).status(followed.pull.number)
            if status.state != "open":
                return await taken.end_with("dropped", f"The pull request was {status.state}.")
            parents = [revision.parent_commit, *([revision.base_commit] * (revision.cause == "conflict"))]
            remote = await followed.attempt.remote()
            async with remote.checkout(revision.base_commit, files=False) as checkout:
                await checkout.fetch(revision.parent_commit)
                message = answers.commit_message(followed.run, revision)
                await taken.save(
                    commit=await checkout.commit(
                        revision.progress.patch, message, at=revision.created_at, parents=parents
                    )
                )
                async with followed.attempt.awaiting_answer():
                    has_moved = await checkout.advance(followed.branch, since=revision.parent_commit)
            if not (has_moved or await _has_landed(taken)):
                return await taken.end_with("overtaken", OVERTAKEN)
        await taken.save(outcome="pushed")
        return StepResult(summary=f"Pushed {revision.commit}")

    async def fail(self, job: RevisionJob, reason: str) -> None:
        async with self._db.write() as session:
            await Run.of_job(session, job.job)
            working = update(Revision).filter_by(run_id=job.job.run_id, number=job.number, outcome=None)
            await session.execute(working.values(outcome="failed", reason=reason, fence=Revision.fence + 1))

    async def answer(self, job: RevisionJob) -> None:
        taken = await self._take(job)
        if taken.revision.ended_at:
            return
        # The push succeeded, and only its reply was lost.
        if taken.revision.outcome != "pushed" and await _has_landed(taken):
            await taken.save(outcome="pushed", reason=None)
        if taken.revision.outcome != "dropped":
            await answers.post(taken.followed, taken.revision)

    async def end(self, job: RevisionJob, unsaid: str | None) -> str:
        """Gives its cause, diff, proof and cost in a line."""
        taken = await self._take(job)
        followed, revision = taken.followed, taken.revision
        over_cap = revision.outcome == "failed" and await causes.spending_cap_reached(followed)
        async with followed.editing() as session:
            usage = await usage_of(session, taken.account.calls)
            if not revision.ended_at:
                _settle(followed, revision, over_cap or None)
                # The patch of the whole change is on the branch, and may hold a person's work.
                progress = revision.progress and revision.progress.model_copy(update={"patch": ""})
                ended = {"ended_at": now(), "unsaid": unsaid, "start": None, "progress": progress}
                await session.execute(update(Revision).filter_by(id=revision.id).values(**ended))
        await self._runner.follow(job.job)
        return f"For {revision.why}: {revision.outcome}. {answers.gist(revision)}. {usage}."

    async def _take(self, job: RevisionJob) -> _Taken:
        """Raise the fence, which shuts out any older activity that is still running."""
        followed = await Followed.load(self._db, self._attempt_of, job.job)
        async with self._db.write() as session:
            if followed.is_switched_off:
                await cut_short(session, followed.run.id, "dropped", "Following was switched off.")
            its_row = select(Revision).filter_by(run_id=followed.run.id, number=job.number)
            revision = (await session.scalars(its_row.with_for_update(key_share=True))).one()
            revision.fence += 1
        return _Taken(followed, revision)


async def _prepare(taken: _Taken) -> str | None:
    """Records the commits that the work builds on. Returns the reason if there is no work left."""
    followed, revision = taken.followed, taken.revision
    reviews, remote = await followed.reviews(), await followed.attempt.remote()
    base_branch = (await reviews.status(followed.pull.number)).base_branch
    head, base = await remote.head_of(followed.branch), await remote.head_of(base_branch)
    if not (head and base):
        raise Refused(f"The branch {base_branch if head else followed.branch} is gone.")
    if revision.checks and head != revision.parent_commit:
        return OVERTAKEN
    await taken.save(parent_commit=head)
    change = await change_of(remote, head, base, merging=revision.cause == "conflict")
    if revision.cause == "conflict" and not change.conflicts:
        return "The conflict has gone."
    _, proof = followed.last_proof
    start = Start(
        patch=change.patch,
        added=change.added,
        conflicts=change.conflicts,
        remarks=revision.remarks,
        checks=await _with_logs(reviews, revision, await followed.attempt.held_secrets()),
        earlier=answers.so_far(followed),
        must_be_proven=followed.options.unproven == "plan_only" or bool(proof and proof.status == "proven"),
    )
    await taken.save(base_commit=change.base, start=start, progress=Progress(patch=change.patch))
    return None


async def _with_logs(reviews: Reviews, revision: Revision, held: Collection[str]) -> list[FailedCheck]:
    checks = []
    for check in revision.checks:
        try:
            log = what_failed(await reviews.log(check), 2 * LOG_CHARS // max(len(revision.checks), 2))
        except TurnoutError as error:  # its name and description may do
            log = f"The log could not be read. {redact(str(error))}"
        checks.append(FailedCheck(name=check.name, description=check.description, log=redact_code(log, held)))
    return checks


async def _run_fixer(taken: _Taken) -> None:
    followed, revision = taken.followed, taken.revision
    attempt, progress, start = followed.attempt, revision.progress, revision.start
    assert progress and start and revision.base_commit

    async def ask(messages: Sequence[Message], *, tools: Sequence[ToolSpec]) -> Completion:
        if cap := await causes.spending_cap_reached(followed):
            raise OverBudget(cap)
        return await attempt.models.complete(taken.account, messages, tools=tools)

    async def save() -> None:
        await taken.save(progress=progress)

    fixed = Fixed.model_validate(followed.run).model_copy(update={"base_commit": revision.base_commit})
    async with fixer_at(attempt, fixed, progress, ask, save, tries=revision.fence) as fixer:
        diff = redact_code(await fixer.revise(start), fixer.work.held)
    has_changed = bool(diff or start.conflicts)
    await taken.save(submission=progress.submission, diff=diff, proof=progress.proof if has_changed else None)


async def _has_landed(taken: _Taken) -> bool:
    """Whether its commit is on the branch, even if a person has pushed on top of it since."""
    if not (commit := taken.revision.commit):
        return False
    remote = await taken.followed.attempt.remote()
    head = await remote.head_of(taken.followed.branch)
    return head is not None and head != taken.revision.parent_commit and await holds(remote, head, commit)


def _settle(followed: Followed, revision: Revision, over_cap: str | None) -> None:
    """Records the revision in the pull request's memory. Unanswered remarks stay open."""
    pull, memory = followed.pull, followed.pull.memory
    pull.changed_at = now()
    pull.has_persons_commit |= revision.parent_commit not in {None, *followed.own_commits}
    if revision.outcome in ("pushed", "answered"):
        answered = {each.key for each in revision.remarks}
        memory.open_remarks = [each for each in memory.open_remarks if each.key not in answered]
    if revision.outcome == "answered":
        memory.checks_left_alone += [each.name for each in revision.checks]
    if revision.outcome == "overtaken" and revision.cause == "review" and pull.following == "on":
        memory.asked_by = "person" if revision.by_person else memory.asked_by or "bot"
    if revision.outcome == "failed" and revision.cause == "conflict" and not memory.asked_by:
        memory.unmergeable_at = revision.parent_commit or pull.head_commit
    if over_cap and pull.following == "on":
        pull.following, memory.asked_by = "handed_over", None
        memory.notify(f"cap{revision.number + 1}", causes.hand_over(over_cap))
