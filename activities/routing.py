from pydantic import BaseModel
from temporalio import activity

from turnout.jobs import RequestJob, TriageJob
from turnout.routing.router import Route, Router


class RequestFailure(BaseModel):
    job: RequestJob
    reason: str


class RoutingActivities:
    def __init__(self, router: Router) -> None:
        self._router = router

    @activity.defn(name="decide_route")
    async def decide(self, job: RequestJob) -> Route:
        return await self._router.decide(job)

    @activity.defn(name="park_request")
    async def park(self, failure: RequestFailure) -> Route:
        return await self._router.park(failure.job, failure.reason)

    @activity.defn(name="prepare_triage")
    async def prepare_triage(self, job: RequestJob) -> TriageJob:
        return await self._router.prepare_triage(job)
