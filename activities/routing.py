from typing import TYPE_CHECKING

from temporalio import activity

from turnout.core.jobs import RequestJob, TrainingJob, TriageJob
from turnout.core.payloads import ModelQuestion, RequestFailure, Route

if TYPE_CHECKING:
    from turnout.services import Services


class RoutingActivities:
    def __init__(self, services: "Services") -> None:
        self._services = services

    @activity.defn(name="decide_route")
    async def decide(self, job: RequestJob) -> Route:
        return await self._services.router.decide(job)

    @activity.defn(name="ask_routing_model")
    async def ask_model(self, question: ModelQuestion) -> Route:
        again = activity.info().attempt > 1
        return await self._services.router.ask_model(question.job, question.audited_agent_id, again=again)

    @activity.defn(name="route_without_model")
    async def give_up(self, failure: RequestFailure) -> Route:
        return await self._services.router.give_up(failure.job, failure.reason)

    @activity.defn(name="park_request")
    async def park(self, failure: RequestFailure) -> Route:
        return await self._services.router.park(failure.job, failure.reason)

    @activity.defn(name="prepare_triage")
    async def prepare_triage(self, job: RequestJob) -> TriageJob:
        return await self._services.runs.for_request(job)

    @activity.defn(name="train_router")
    async def train(self, job: TrainingJob) -> str:
        return await self._services.trainer.train(job.workspace_id)
