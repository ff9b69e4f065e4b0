import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError, is_cancelled_exception

from activities.triage import TriageActivities as Triage
from turnout.core.jobs import TriageJob
from turnout.core.payloads import Ending, Step, StepRecord, StepResult, TriageFailure
from workflows import search
from workflows.policies import bookkeeping, despite_cancellation, outside, owed, reason_of, type_of

LOOK_AGAIN = timedelta(hours=1)  # in case a signal was lost


@workflow.defn(name="BugTriage")
class BugTriage:
    @workflow.init
    def __init__(self, job: TriageJob) -> None:
        self._job = job
        self._steps = {step: StepRecord(step=step) for step in Step}
        self._current = Step.READ
        self._woken = False

    @workflow.run
    async def run(self, job: TriageJob) -> None:
        steps = {
            Step.READ: Triage.read_ticket,
            Step.ANALYZE: Triage.analyze,
            Step.PLAN: Triage.plan,
            Step.FIX: Triage.fix,
            Step.PR: Triage.open_draft_pr,
            Step.UPDATE: Triage.update_jira,
        }
        try:
            for step, activity in steps.items():
                if (await self._step(step, activity)).ends_run:
                    break
        except (ActivityError, asyncio.CancelledError) as error:
            await despite_cancellation(self._wind_up(error))
            raise
        await despite_cancellation(self._finish())

    @workflow.query(name="progress")
    def progress(self) -> list[StepRecord]:
        return list(self._steps.values())

    @workflow.signal(name="wake")
    def wake(self) -> None:
        """Tells a waiting run to check the database again."""
        self._woken = True

    async def _step(
        self, step: Step, activity: Callable[[Triage, TriageJob], Awaitable[StepResult]]
    ) -> StepResult:
        self._current, record = step, self._steps[step]
        workflow.upsert_search_attributes([search.STEP.value_set(step.value)])
        summary = f"{step.number}/{len(Step)} {step.label}: {self._job.issue_key}"
        while True:
            self._woken, record.status, record.started_at = False, "running", workflow.now()
            result = await workflow.execute_activity_method(
                activity, self._job, summary=summary, **outside(self._job.timing)
            )
            if workflow.cancellation_reason() is not None and step != Step.UPDATE:
                raise asyncio.CancelledError  # the step completed before the cancellation reached it
            if not result.waits:
                record.status, record.summary, record.ended_at = "done", result.summary, workflow.now()
                return result
            record.status, record.summary = "waiting", result.summary
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._woken, timeout=LOOK_AGAIN, timeout_summary=result.summary
                )

    async def _finish(self) -> None:
        if await workflow.execute_activity_method(
            Triage.finish, self._job, summary="Record the outcome", **bookkeeping(self._job.timing)
        ):
            await self._report_failure()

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
