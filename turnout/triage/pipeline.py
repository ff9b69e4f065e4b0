"""What the triage workflow's activities do: run a step, undo, end the run, say so on the ticket."""

from collections.abc import Awaitable, Callable

import structlog

from turnout.core import metrics
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import OverBudget, TurnoutError
from turnout.core.jobs import Runner, TriageJob
from turnout.core.payloads import StepResult
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.roles.tracker import TicketGone
from turnout.triage.attempt import Attempt, AttemptOf, Superseded
from turnout.triage.comments import ending_comment, kept_in_last_step
from turnout.triage.endings import Declined, NotWanted
from turnout.triage.gates import must_wait
from turnout.triage.records import ENDING_TITLES, GOING, UNFINISHED, Cleanup, Ending, RunStatus, Step
from turnout.triage.stages import Analyzed, Fixed, Planned, Proposed, Read
from turnout.triage.steps.analyze import analyze
from turnout.triage.steps.fix import push_fix
from turnout.triage.steps.plan import make_plan
from turnout.triage.steps.pull import open_draft
from turnout.triage.steps.read import read_ticket
from turnout.triage.steps.update import update_ticket
from turnout.triage.tables import Run
from turnout.triage.undo import undo_writes

STEPS: dict[Step, Callable[[Attempt], Awaitable[str]]] = {
    Step.READ: read_ticket,
    Step.ANALYZE: lambda attempt: analyze(attempt, Read.model_validate(attempt.run)),
    Step.PLAN: lambda attempt: make_plan(attempt, Analyzed.model_validate(attempt.run)),
    Step.FIX: lambda attempt: push_fix(attempt, Planned.model_validate(attempt.run)),
    Step.PR: lambda attempt: open_draft(attempt, Fixed.model_validate(attempt.run)),
    Step.UPDATE: lambda attempt: update_ticket(attempt, Proposed.model_validate(attempt.run)),
}

log = structlog.get_logger(__name__)


class Pipeline:
    def __init__(self, db: Database, attempt_of: AttemptOf, runner: Runner) -> None:
        self._db = db
        self._attempt_of = attempt_of
        self._runner = runner

    async def run_step(self, job: TriageJob, step: Step) -> StepResult:
        attempt = await self._take(job, only_if=GOING)
        run, record = attempt.run, attempt.run.record_of(step)
        # The run was started with its result, or this workflow took over from one that was lost.
        if record.status == "done" and (
            not record.tries or any(each.tries for each in run.steps[step.number :])
        ):
            return StepResult(summary=record.summary)
        if run.ending:  # an earlier try declined, and its result was lost
            return StepResult(summary=record.summary, ends_run=True)
        try:
            if reason := await must_wait(attempt, step):
                return StepResult(summary=f"Waiting for: {reason}", waits=True)
            await self._begin(attempt, step)
            result = StepResult(summary=redact(await STEPS[step](attempt)))
        except NotWanted as unwanted:
            result = StepResult(summary=str(unwanted), ends_run=True)
        except Declined as declined:
            return await self._decline(attempt, step, declined)
        except OverBudget as error:
            return await self._decline(attempt, step, Declined("over_budget", str(error)))
        except TurnoutError as error:
            await attempt.save(steps=run.with_step(step, summary=redact(str(error))))
            raise
        finally:
            if attempt.has_written:
                await self._undo_if_too_late(job)
        await attempt.save(steps=run.with_step(step, status="done", summary=result.summary, ended_at=now()))
        log.info(f"{step.label}: {result.summary}", ticket=job.issue_key, run=job.run_id)
        return result

    async def finish(self, job: TriageJob) -> bool:
        """End a run in which nothing failed. True if the ticket needs a closing comment."""
        attempt = await self._take(job)
        run = attempt.run
        if run.ending and run.is_live and run.comment is None:
            await attempt.save(comment="owed")
        reached_end = run.steps[-1].status == "done"
        await self._end(attempt, "declined" if run.ending else "succeeded" if reached_end else "skipped")
        await self._follow_pull(job, run)
        return run.comment == "owed"

    async def undo(self, job: TriageJob, ending: Ending) -> None:
        attempt = await self._take(job, ending=ending)
        if attempt.run.ending:  # else it ended well, under an earlier workflow
            await _undo(attempt)

    async def fail(
        self, job: TriageJob, ending: Ending, undo_error: str | None, *, silent: bool = False
    ) -> bool:
        """End the run. True if the ticket needs a closing comment."""
        attempt = await self._take(job, ending=ending)
        run = attempt.run
        if not run.ending:
            return False
        if undo_error:
            remains = f"The branch {run.branch} and its pull request may remain."
            await attempt.save(
                cleanup=Cleanup(owed=f"{remains} Turnout keeps trying for a time. {undo_error}")
            )
        # A project with no repository has not asked for Turnout's comments.
        is_served = run.repository or await attempt.repositories.of_project(run.workspace_id, run.project_key)
        if run.is_live and is_served and run.comment is None and not (silent or run.found_no_ticket):
            await attempt.save(comment="owed")
        await self._end(attempt, "cancelled" if run.ending.cancelled else "failed")
        await self._follow_pull(job, run)
        return run.comment == "owed"

    async def report_failure(self, job: TriageJob) -> None:
        attempt = await self._take(job)
        try:
            await _comment_on_ending(attempt)
        except TicketGone:
            await attempt.save(comment="abandoned")

    async def abandon_comment(self, job: TriageJob) -> None:
        attempt = await self._take(job)
        if attempt.run.comment == "owed":
            await attempt.save(comment="abandoned")

    async def finish_owed(self, job: TriageJob, *, with_comment: bool) -> None:
        """Retries a failed undo, and a closing comment that was given up, once and now."""
        attempt = await self._take(job)
        if attempt.run.cleanup.owed:
            await _undo(attempt)
        if with_comment and attempt.run.comment == "abandoned":
            await _comment_on_ending(attempt)

    async def _follow_pull(self, job: TriageJob, run: Run) -> None:
        if run.pull_state == "open":
            await self._runner.follow(run.pull_job(job.timing))

    async def _begin(self, attempt: Attempt, step: Step) -> None:
        record = attempt.run.record_of(step)
        begun = {"status": "running", "tries": record.tries + 1, "started_at": record.started_at or now()}
        await attempt.save(steps=attempt.run.with_step(step, **begun))

    async def _decline(self, attempt: Attempt, step: Step, declined: Declined) -> StepResult:
        run, title = attempt.run, ENDING_TITLES[declined.kind]
        await attempt.save(
            ending=Ending(step=step, reason=str(declined), kind=declined.kind, questions=declined.questions),
            steps=run.with_step(step, status="declined", summary=title, ended_at=now()),
            patch=run.patch or (run.progress and run.progress.patch) or None,
        )
        return StepResult(summary=title, ends_run=True)

    async def _take(
        self, job: TriageJob, *, only_if: tuple[RunStatus, ...] = (), ending: Ending | None = None
    ) -> Attempt:
        """Raise the fence, which shuts out any older activity that is still running."""
        async with self._db.write() as session:
            run = await Run.of_job(session, job, lock=True)
            if only_if and run.status not in only_if:
                raise Superseded(f"The run is {run.status} already.")
            run.fence += 1
            if ending and run.status in GOING:
                run.begin_undoing(ending)
        return self._attempt_of(run)

    async def _undo_if_too_late(self, job: TriageJob) -> None:
        """A step that Temporal gave up on can still complete a write after the undo has run."""
        async with self._db.read() as session:
            run = await Run.find(session, job.workspace_id, job.run_id)
        if run.ending and run.ending.step != Step.UPDATE:
            await undo_writes(self._attempt_of(run))

    async def _end(self, attempt: Attempt, status: RunStatus) -> None:
        async with self._db.write() as session:
            run = await Run.find(session, attempt.run.workspace_id, attempt.run.id, lock=True)
            if run.status not in UNFINISHED:
                return
            run.status, run.ended_at, run.waiting_for = status, now(), None
            if run.request_id:
                request = await Request.find(session, run.workspace_id, run.request_id, lock=True)
                if not run.ending:
                    request.end_work(
                        "succeeded", result=run.pull_request.url if run.pull_request else run.steps[0].summary
                    )
                elif status == "declined":
                    request.end_work("succeeded", result=f"No pull request. {run.ending.reason}")
                else:
                    request.end_work(
                        "cancelled" if status == "cancelled" else "failed", error=run.ending.reason
                    )
        metrics.TRIAGES.labels(status).inc()
        because = {"because": run.ending.reason} if run.ending else {}
        log.info(f"Triage {status}", ticket=run.issue_key, run=run.id, **because)


async def _undo(attempt: Attempt) -> None:
    run = attempt.run
    if run.keeps_pull:
        await attempt.save(cleanup=Cleanup(kept=kept_in_last_step(run)))
    else:
        cleanup = await undo_writes(attempt)
        stays = cleanup.kept or run.pull_state == "merged"
        await attempt.save(cleanup=cleanup, pull_state=run.pull_state if stays else None)


async def _comment_on_ending(attempt: Attempt) -> None:
    assert attempt.run.ending, "only a run that stopped early needs a closing comment"
    await attempt.comment_once("outcome", ending_comment(attempt.run, attempt.run.ending))
    await attempt.save(comment="posted")
