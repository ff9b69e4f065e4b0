from temporalio import workflow
from temporalio.exceptions import FailureError

from activities.agents import TurnJob
from activities.routing import RequestFailure
from activities.routing import RoutingActivities as Routing
from turnout.jobs import AGENT_QUEUE, RequestJob
from turnout.routing.router import Route
from workflows.agent_turn import AgentTurn, record_failure
from workflows.bug_triage import BugTriage
from workflows.policies import bookkeeping, quick, reason_of
from workflows.search import findable_by


@workflow.defn(name="RouteRequest")
class RouteRequest:
    """Decides, audits, and starts the destination, which outlives it."""

    @workflow.run
    async def run(self, job: RequestJob) -> Route:
        route = await self._decide(job)
        if route.agent_id:
            await self._start_turn(job, route.agent_id)
        elif route.workflow_id:
            await self._start_triage(job)
        return route

    async def _decide(self, job: RequestJob) -> Route:
        try:
            return await workflow.execute_local_activity_method(Routing.decide, job, **quick(job.timing))
        except FailureError as error:
            failure = RequestFailure(job=job, reason=reason_of(error))
            return await workflow.execute_local_activity_method(
                Routing.park, failure, **bookkeeping(job.timing)
            )

    async def _start_turn(self, job: RequestJob, agent_id: int) -> None:
        await workflow.start_child_workflow(
            AgentTurn.run,
            TurnJob(job=job, agent_id=agent_id),
            id=job.workflow_id("turn"),
            task_queue=AGENT_QUEUE,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            search_attributes=findable_by(job.workspace_id, job.issue_key),
        )

    async def _start_triage(self, job: RequestJob) -> None:
        try:
            triage = await workflow.execute_local_activity_method(
                Routing.prepare_triage, job, **bookkeeping(job.timing)
            )
        except FailureError as error:
            await record_failure(job, error)
            return
        await workflow.start_child_workflow(
            BugTriage.run,
            triage,
            id=triage.workflow_id,
            task_queue=triage.queue,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            search_attributes=findable_by(job.workspace_id, triage.issue_key),
            static_summary=triage.title,
        )
