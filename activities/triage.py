from typing import TYPE_CHECKING

from temporalio import activity

from turnout.core.errors import TurnoutError, Unavailable
from turnout.core.jobs import TriageJob
from turnout.core.payloads import Step, StepResult, TriageFailure

if TYPE_CHECKING:
    from turnout.triage.pipeline import Pipeline


class TriageActivities:
    def __init__(self, pipeline: "Pipeline") -> None:
        self._pipeline = pipeline

    @activity.defn(name="read_ticket")
    async def read_ticket(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.READ)

    @activity.defn(name="analyze")
    async def analyze(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.ANALYZE)

    @activity.defn(name="plan")
    async def plan(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.PLAN)

    @activity.defn(name="fix")
    async def fix(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.FIX)

    @activity.defn(name="open_draft_pr")
    async def open_draft_pr(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.PR)

    @activity.defn(name="update_jira")
    async def update_jira(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.UPDATE)

    @activity.defn(name="finish_run")
    async def finish(self, job: TriageJob) -> bool:
        return await self._pipeline.finish(job)

    @activity.defn(name="undo_run")
    async def undo(self, failure: TriageFailure) -> None:
        await self._pipeline.undo(failure.job, failure.ending)

    @activity.defn(name="fail_run")
    async def fail(self, failure: TriageFailure) -> bool:
        return await self._pipeline.fail(failure.job, failure.ending, failure.undo_error)

    @activity.defn(name="report_failure")
    async def report_failure(self, job: TriageJob) -> None:
        try:
            await self._pipeline.report_failure(job)
        except TurnoutError as error:
            # Refusals are retried too, since an admin may replace an expired token within the day.
            raise Unavailable(str(error), retry_after=getattr(error, "retry_after", None)) from error

    @activity.defn(name="abandon_comment")
    async def abandon_comment(self, job: TriageJob) -> None:
        await self._pipeline.abandon_comment(job)
