from temporalio import activity

from turnout.channels.tasks import Tasks
from turnout.core.jobs import ChannelJob
from turnout.core.payloads import ChannelFailure


class ChannelActivities:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks

    @activity.defn(name="carry_out_in_channel")
    async def carry_out(self, job: ChannelJob) -> float | None:
        return await self._tasks.carry_out(job)

    @activity.defn(name="give_up_in_channel")
    async def give_up(self, failure: ChannelFailure) -> None:
        await self._tasks.give_up(failure.job, failure.reason)
