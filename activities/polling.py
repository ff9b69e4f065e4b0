from typing import TYPE_CHECKING

from temporalio import activity

from turnout.core.jobs import PollJob, Timing

if TYPE_CHECKING:
    from turnout.services import Services


class PollingActivities:
    def __init__(self, services: "Services") -> None:
        self._services = services

    @activity.defn(name="poll")
    async def poll(self) -> None:
        timing = Timing.of(self._services.settings)
        for workspace_id in await self._services.poller.workspaces():
            await self._services.runner.start_poll(PollJob(workspace_id=workspace_id, timing=timing))
        for job in await self._services.folders.polls():
            await self._services.runner.start_poll(job)

    @activity.defn(name="poll_workspace")
    async def poll_workspace(self, job: PollJob) -> None:
        if job.folder_id:
            await self._services.folder_sync.run(job.workspace_id, job.folder_id)
        else:
            await self._services.poller.poll(job.workspace_id)
            await self._services.setup_checks.unchecked_triggers(job.workspace_id)
