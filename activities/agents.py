from pydantic import BaseModel
from temporalio import activity

from activities.routing import RequestFailure
from turnout.agents.turns import Turns
from turnout.jobs import RequestJob


class TurnJob(BaseModel):
    job: RequestJob
    agent_id: int


class AgentActivities:
    def __init__(self, turns: Turns) -> None:
        self._turns = turns

    @activity.defn(name="answer")
    async def answer(self, turn: TurnJob) -> None:
        await self._turns.answer(turn.job, turn.agent_id)

    @activity.defn(name="fail_request")
    async def fail(self, failure: RequestFailure) -> None:
        await self._turns.fail(failure.job, failure.reason)
