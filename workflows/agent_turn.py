import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from temporalio import workflow

from activities.agents import AgentActivities
from turnout.core.jobs import RequestJob
from turnout.core.payloads import Asked, CallJob, StepJob, TurnJob, answer_signal
from workflows.policies import awaited, recording_failure


@workflow.defn(name="AgentTurn")
class AgentTurn:
    @workflow.run
    async def run(self, turn: TurnJob) -> None:
        async with recording_failure(turn.job):
            await until_answered(AgentActivities.answer, turn, summary=f"Agent {turn.agent_id} answers")


async def until_answered(
    think: Callable[[AgentActivities, Any], Awaitable[list[Asked]]], turn: TurnJob | StepJob, *, summary: str
) -> None:
    """The tool loop. `think` is an activity that asks the model once, and gives the calls that it made."""
    options = awaited(turn.job)
    while calls := await workflow.execute_activity_method(think, turn, summary=summary, **options):
        for call in calls:
            await _carry_out(turn.job, call)


async def _carry_out(job: RequestJob, call: Asked) -> None:
    """The person's answer is in the database. The signal only says when to read it."""
    answered = asyncio.Event()
    workflow.set_signal_handler(answer_signal(call.id), answered.set)
    while seconds := await workflow.execute_activity_method(
        AgentActivities.call_tool, CallJob(job=job, call_id=call.id), summary=call.name, **awaited(job)
    ):
        with suppress(TimeoutError):
            await workflow.wait_condition(
                answered.is_set,
                timeout=seconds,
                timeout_summary=f"Waiting for a person to confirm {call.name}",
            )
        answered.clear()
