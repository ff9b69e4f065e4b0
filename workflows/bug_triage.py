import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import ActivityError, is_cancelled_exception

from activities.triage import TriageActivities as Triage
from activities.triage import TriageFailure
from turnout.jobs import TriageJob
from turnout.triage.pipeline import StepResult
from turnout.triage.records import Ending, Step, StepRecord
from workflows import search
from workflows.policies import bookkeeping, despite_cancellation, outside, owed, reason_of, type_of


@workflow.defn(name="BugTriage")
class BugTriage:
    @workflow.init
    def __init__(self, job: TriageJob) -> None:
        self._job = job
        self._steps = {step: StepRecord(step=step) for step in Step}
        self._current = Step.READ

    @workflow.run
    async def run(self, job: TriageJob) -> None:
        try:
            ticket = await self._step(Step.READ, Triage.read_ticket)
            if not ticket.ends_run:
                await self._step(Step.ANALYZE, Triage.analyze)
                await self._step(Step.PLAN, Triage.plan)
                await self._step(Step.FIX, Triage.fix)
                await self._step(Step.PR, Triage.open_draft_pr)
                await self._step(Step.UPDATE, Triage.update_jira)
        except (ActivityError, asyncio.CancelledError) as error:
            await despite_cancellation(self._wind_up(error))
            raise
        await despite_cancellation(self._finish())

    @workflow.query(name="progress")
    def progress(self) -> list[StepRecord]:
        return list(self._steps.values())

    async def _step(
        self, step: Step, activity: Callable[[Triage, TriageJob], Awaitable[StepResult]]
    ) -> StepResult:
        self._current, record = step, self._steps[step]
        record.status, record.started_at = "running", workflow.now()
        workflow.upsert_search_attributes([search.STEP.value_set(step.value)])
        summary = f"{step.number}/{len(Step)} {step.label}: {self._job.issue_key}"
        result = await workflow.execute_activity_method(
            activity, self._job, summary=summary, **outside(self._job.timing)
        )
        if workflow.cancellation_reason() is not None and step != Step.UPDATE:
            raise asyncio.CancelledError  # the step completed before the cancellation reached it
        record.status, record.summary, record.ended_at = "done", result.summary, workflow.now()
        return result

    async def _finish(self) -> None:
        await workflow.execute_activity_method(
            Triage.finish, self._job, summary="Record the outcome", **bookkeeping(self._job.timing)
        )

    async def _wind_up(self, error: BaseException) -> None:
        """Undo, record the failure, and say on the ticket what happened."""
        job, timing = self._job, self._job.timing
        cancelled = is_cancelled_exception(error) or workflow.cancellation_reason() is not None
        reason = reason_of(asyncio.CancelledError() if cancelled else error)
        ending = Ending(step=self._current, reason=reason, error_type=type_of(error), cancelled=cancelled)
        record = self._steps[self._current]
        record.status, record.summary = "cancelled" if cancelled else "failed", reason

        failure = TriageFailure(job=job, ending=ending)
        try:
            await workflow.execute_activity_method(Triage.undo, failure, summary="Undo", **outside(timing))
        except ActivityError as undo_error:
            failure.undo_error = reason_of(undo_error)
        if await workflow.execute_activity_method(
            Triage.fail, failure, summary="Record the failure", **bookkeeping(timing)
        ):
            await self._report_failure()
        if failure.undo_error:
            with suppress(ActivityError):  # the run and the comment both say what may remain
                await workflow.execute_activity_method(
                    Triage.undo, failure, summary="Undo again", **owed(timing)
                )

    async def _report_failure(self) -> None:
        job = self._job
        try:
            await workflow.execute_activity_method(
                Triage.report_failure, job, summary="Say so on the ticket", **owed(job.timing)
            )
        except ActivityError:
            await workflow.execute_activity_method(
                Triage.abandon_comment, job, summary="Give up on the comment", **bookkeeping(job.timing)
            )
