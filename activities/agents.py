from typing import TYPE_CHECKING

from temporalio import activity

from turnout.core.jobs import RequestJob
from turnout.core.payloads import Asked, CallJob, Planned, RequestFailure, StepJob, TurnJob

if TYPE_CHECKING:
    from turnout.services import Services


class AgentActivities:
    def __init__(self, services: "Services") -> None:
        self._services = services

    @activity.defn(name="answer")
    async def answer(self, turn: TurnJob) -> list[Asked]:
        return await self._services.turns.answer(turn.job, turn.agent_id, again=_is_retry())

    @activity.defn(name="call_tool")
    async def call_tool(self, call: CallJob) -> float | None:
        return await self._services.turns.call_tool(call.job, call.call_id)

    @activity.defn(name="plan_recipe")
    async def plan_recipe(self, job: RequestJob) -> list[Planned]:
        return await self._services.steps.plan_recipe(job)

    @activity.defn(name="run_recipe_step")
    async def run_recipe_step(self, step: StepJob) -> list[Asked]:
        return await self._services.steps.run_in_recipe(step.job, step.number, again=_is_retry())

    @activity.defn(name="decompose")
    async def decompose(self, job: RequestJob) -> None:
        await self._services.orchestration.decompose(job)

    @activity.defn(name="select_agents")
    async def select_agents(self, job: RequestJob) -> list[Planned]:
        return await self._services.orchestration.select(job)

    @activity.defn(name="execute_step")
    async def execute_step(self, step: StepJob) -> list[Asked]:
        return await self._services.steps.run_in_orchestration(step.job, step.number)

    @activity.defn(name="combine")
    async def combine(self, job: RequestJob) -> None:
        await self._services.orchestration.combine(job, again=_is_retry())

    @activity.defn(name="fail_request")
    async def fail(self, failure: RequestFailure) -> None:
        job = failure.job
        await self._services.work.end(job.workspace_id, job.request_id, "failed", error=failure.reason)


def _is_retry() -> bool:
    return activity.info().attempt > 1
