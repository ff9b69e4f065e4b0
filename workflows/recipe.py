from temporalio import workflow

from activities.agents import AgentActivities as Agents
from turnout.core.jobs import RequestJob
from turnout.core.payloads import StepJob
from workflows.agent_turn import until_answered
from workflows.policies import quick, recording_failure


@workflow.defn(name="Recipe")
class Recipe:
    @workflow.run
    async def run(self, job: RequestJob) -> None:
        async with recording_failure(job):
            steps = await workflow.execute_local_activity_method(Agents.plan_recipe, job, **quick(job.timing))
            for step in steps:
                await until_answered(
                    Agents.run_recipe_step,
                    StepJob(job=job, number=step.number),
                    summary=f"{step.number}/{len(steps)} {step.agent_name}",
                )
