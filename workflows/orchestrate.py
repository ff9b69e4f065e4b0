import asyncio

from temporalio import workflow

from activities.agents import AgentActivities as Agents
from turnout.core.jobs import RequestJob
from turnout.core.payloads import Planned, StepJob
from workflows.agent_turn import until_answered
from workflows.policies import awaited, recording_failure


@workflow.defn(name="Orchestrate")
class Orchestrate:
    def __init__(self) -> None:
        self._done: set[int] = set()

    @workflow.run
    async def run(self, job: RequestJob) -> None:
        options = awaited(job)
        async with recording_failure(job):
            await workflow.execute_activity_method(Agents.decompose, job, summary="Decompose", **options)
            steps = await workflow.execute_activity_method(
                Agents.select_agents, job, summary="Select", **options
            )
            await asyncio.gather(*(self._execute(job, step) for step in steps))
            await workflow.execute_activity_method(Agents.combine, job, summary="Combine", **options)

    async def _execute(self, job: RequestJob, step: Planned) -> None:
        await workflow.wait_condition(lambda: self._done.issuperset(step.needs))
        await until_answered(
            Agents.execute_step,
            StepJob(job=job, number=step.number),
            summary=f"Execute {step.number}: {step.agent_name}",
        )
        self._done.add(step.number)
