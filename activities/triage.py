from pydantic import BaseModel
from temporalio import activity

from turnout.core.errors import TurnoutError, Unavailable
from turnout.core.jobs import TriageJob
from turnout.triage.pipeline import Pipeline, StepResult
from turnout.triage.records import Ending, Step
from turnout.triage.steps.analyze import analyze
from turnout.triage.steps.fix import push_fix
from turnout.triage.steps.plan import make_plan
from turnout.triage.steps.pull import open_draft
from turnout.triage.steps.read import read_ticket
from turnout.triage.steps.update import update_jira


class TriageFailure(BaseModel):
    job: TriageJob
    ending: Ending
    undo_error: str | None = None


class TriageActivities:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    @activity.defn(name="read_ticket")
    async def read_ticket(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.READ, read_ticket)

    @activity.defn(name="analyze")
    async def analyze(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.ANALYZE, analyze)

    @activity.defn(name="plan")
    async def plan(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.PLAN, make_plan)

    @activity.defn(name="fix")
    async def fix(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.FIX, push_fix)

    @activity.defn(name="open_draft_pr")
    async def open_draft_pr(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.PR, open_draft)

    @activity.defn(name="update_jira")
    async def update_jira(self, job: TriageJob) -> StepResult:
        return await self._pipeline.run_step(job, Step.UPDATE, update_jira)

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
            # Even a refusal may pass within the day, as when an admin replaces an expired token.
            raise Unavailable(str(error), retry_after=getattr(error, "retry_after", None)) from error

    @activity.defn(name="abandon_comment")
    async def abandon_comment(self, job: TriageJob) -> None:
        await self._pipeline.abandon_comment(job)
