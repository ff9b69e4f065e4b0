import asyncio

from temporalio import workflow
from temporalio.exceptions import ActivityError

from activities.agents import AgentActivities, TurnJob
from activities.routing import RequestFailure
from turnout.jobs import RequestJob
from workflows.policies import bookkeeping, despite_cancellation, outside, reason_of


@workflow.defn(name="AgentTurn")
class AgentTurn:
    @workflow.run
    async def run(self, turn: TurnJob) -> None:
        try:
            await workflow.execute_activity_method(
                AgentActivities.answer,
                turn,
                summary=f"Agent {turn.agent_id} answers",
                **outside(turn.job.timing),
            )
        except (ActivityError, asyncio.CancelledError) as error:
            await despite_cancellation(record_failure(turn.job, error))
            raise


async def record_failure(job: RequestJob, error: BaseException) -> None:
    failure = RequestFailure(job=job, reason=reason_of(error))
    await workflow.execute_local_activity_method(AgentActivities.fail, failure, **bookkeeping(job.timing))
