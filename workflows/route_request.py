from contextlib import suppress
from typing import Any

from temporalio import workflow
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from activities.routing import RoutingActivities as Routing
from turnout.core.jobs import AGENT_QUEUE, RequestJob
from turnout.core.payloads import ModelQuestion, RequestFailure, Route, TurnJob
from workflows.agent_turn import AgentTurn
from workflows.bug_triage import BugTriage
from workflows.orchestrate import Orchestrate
from workflows.policies import awaited, bookkeeping, quick, reason_of, recording_failure
from workflows.recipe import Recipe
from workflows.search import findable_by


@workflow.defn(name="RouteRequest")
class RouteRequest:
    """Decides, audits, and starts the destination, which outlives it."""

    @workflow.run
    async def run(self, job: RequestJob) -> Route:
        route = await self._decide(job)
        async with recording_failure(job):
            if route.next == "agent" and route.agent_id:
                await workflow.start_child_workflow(
                    AgentTurn.run, TurnJob(job=job, agent_id=route.agent_id), **_child(job)
                )
            elif route.next == "recipe":
                await workflow.start_child_workflow(Recipe.run, job, **_child(job))
            elif route.next == "orchestrate":
                await workflow.start_child_workflow(Orchestrate.run, job, **_child(job))
            elif route.next == "triage":
                await self._start_triage(job)
        return route

    async def _decide(self, job: RequestJob) -> Route:
        try:
            route = await workflow.execute_local_activity_method(Routing.decide, job, **quick(job.timing))
            return await self._ask_model(job, route) if route.next == "ask_model" else route
        except FailureError as error:
            failure = RequestFailure(job=job, reason=reason_of(error))
            return await workflow.execute_local_activity_method(
                Routing.park, failure, **bookkeeping(job.timing)
            )

    async def _ask_model(self, job: RequestJob, guess: Route) -> Route:
        question = ModelQuestion(job=job, audited_agent_id=guess.agent_id)
        try:
            return await workflow.execute_activity_method(
                Routing.ask_model, question, summary="Ask the model", **awaited(job, attempts=2)
            )
        except FailureError as error:
            failure = RequestFailure(job=job, reason=reason_of(error))
            return await workflow.execute_local_activity_method(Routing.give_up, failure, **quick(job.timing))

    async def _start_triage(self, job: RequestJob) -> None:
        triage = await workflow.execute_local_activity_method(
            Routing.prepare_triage, job, **bookkeeping(job.timing)
        )
        with suppress(WorkflowAlreadyStartedError):  # recovery started it while this workflow had no worker
            await workflow.start_child_workflow(
                BugTriage.run,
                triage,
                id=triage.workflow_id,
                task_queue=triage.queue,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                search_attributes=findable_by(job.workspace_id, triage.issue_key),
                static_summary=triage.title,
            )


def _child(job: RequestJob) -> dict[str, Any]:
    return {
        "id": job.workflow_id("work"),
        "task_queue": AGENT_QUEUE,
        "parent_close_policy": workflow.ParentClosePolicy.ABANDON,
        "search_attributes": findable_by(job.workspace_id, job.issue_key),
    }
