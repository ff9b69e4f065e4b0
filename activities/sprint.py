from typing import TYPE_CHECKING

from temporalio import activity

from turnout.core.jobs import SprintJob
from turnout.core.payloads import SprintFailure

if TYPE_CHECKING:
    from turnout.sprint.service import Sprints


class SprintActivities:
    def __init__(self, sprints: "Sprints") -> None:
        self._sprints = sprints

    @activity.defn(name="route_sprint")
    async def route(self, job: SprintJob) -> None:
        await self._sprints.route(job)

    @activity.defn(name="label_sprint")
    async def label(self, job: SprintJob) -> None:
        await self._sprints.label(job)

    @activity.defn(name="fail_sprint")
    async def fail(self, failure: SprintFailure) -> None:
        await self._sprints.fail(failure.job, failure.reason)
