from temporalio import workflow

from activities.agents import AgentActivities, TurnJob
from workflows.policies import awaited, recording_failure


@workflow.defn(name="AgentTurn")
class AgentTurn:
    @workflow.run
    async def run(self, turn: TurnJob) -> None:
        async with recording_failure(turn.job):
            await workflow.execute_activity_method(
                AgentActivities.answer,
                turn,
                summary=f"Agent {turn.agent_id} answers",
                **awaited(turn.job.timing),
            )
