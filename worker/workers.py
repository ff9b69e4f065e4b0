import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

import structlog
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.agents import AgentActivities
from activities.channels import ChannelActivities
from activities.following import FollowingActivities, RevisionActivities
from activities.interceptor import HEARTBEAT_SECONDS, TurnoutInterceptor
from activities.late_writes import LateWriteActivities
from activities.polling import PollingActivities
from activities.retention import RetentionActivities
from activities.routing import RoutingActivities
from activities.sprint import SprintActivities
from activities.triage import TriageActivities
from turnout.core.errors import Unavailable
from turnout.core.jobs import AGENT_QUEUE, CHANNEL_QUEUE, ROUTING_QUEUE, SCHEDULE_QUEUE
from turnout.services import Services
from worker.schedules import keep_schedules
from worker.temporal import Temporal
from worker.watch import keep_watch
from workflows.agent_turn import AgentTurn
from workflows.bug_triage import BugTriage
from workflows.channel_task import ChannelTask
from workflows.follow_pull import FollowPullRequest
from workflows.interceptor import WaitForSlot
from workflows.orchestrate import Orchestrate
from workflows.poll import Poll, PollWorkspace
from workflows.recheck import Recheck
from workflows.recipe import Recipe
from workflows.retention import RemoveOldData
from workflows.revise import Revise
from workflows.route_request import RouteRequest
from workflows.route_sprint import RouteSprint
from workflows.train_router import TrainRouter

SLOTS = 100
TASKS_HELD = 2000  # those that run, and those that wait for a slot

# Workflows import only payload models and activity references, so nothing needs reloading for each run.
SANDBOX = SandboxedWorkflowRunner(restrictions=SandboxRestrictions.default.with_passthrough_all_modules())

log = structlog.get_logger(__name__)


def served_on(queue: str, services: Services) -> tuple[list[type], list[Callable[..., Any]]]:
    """Its workflows and activities. Any queue that is not named here is a triage queue."""
    workflows: list[type]
    adapters: list[object] = [RoutingActivities(services), AgentActivities(services)]
    if queue == ROUTING_QUEUE:
        workflows = [RouteRequest]
    elif queue == AGENT_QUEUE:
        workflows = [AgentTurn, Recipe, Orchestrate, TrainRouter, RouteSprint]
        adapters.append(SprintActivities(services.sprints))
    elif queue == SCHEDULE_QUEUE:
        workflows = [Poll, PollWorkspace, RemoveOldData, FollowPullRequest, Recheck]
        adapters = [PollingActivities(services), RetentionActivities(services.retention)]
        adapters += [FollowingActivities(services.follower), LateWriteActivities(services.late_writes)]
    elif queue == CHANNEL_QUEUE:
        workflows, adapters = [ChannelTask], [ChannelActivities(services.channel_tasks)]
    else:
        workflows = [BugTriage, Revise]
        adapters = [TriageActivities(services.pipeline), RevisionActivities(services.reviser)]
    return workflows, [
        getattr(each, name) for each in adapters for name in vars(type(each)) if not name.startswith("_")
    ]


def build_worker(client: Client, services: Services, queue: str) -> Worker:
    workflows, activities = served_on(queue, services)
    slots = services.settings.triage_concurrency if BugTriage in workflows else SLOTS
    return Worker(
        client,
        task_queue=queue,
        workflows=workflows,
        activities=activities,
        interceptors=[TurnoutInterceptor(slots), WaitForSlot()],
        workflow_runner=SANDBOX,
        max_concurrent_activities=TASKS_HELD,
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        graceful_shutdown_timeout=timedelta(seconds=services.settings.shutdown_seconds),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
    )


async def work(temporal: Temporal, services: Services, *queues: str) -> None:
    """Serve the queues until cancelled. Waits for Temporal if it is not up yet."""
    while True:
        try:
            client = await temporal.client()
            break
        except Unavailable as error:
            log.warning("Waiting for Temporal", because=str(error))
            await asyncio.sleep(services.settings.first_retry_seconds)
    async with asyncio.TaskGroup() as group:
        for queue in queues:
            group.create_task(build_worker(client, services, queue).run())
        group.create_task(services.models.warm_up())
        if SCHEDULE_QUEUE in queues:
            group.create_task(keep_schedules(client, services.settings))
            group.create_task(keep_watch(services))


@asynccontextmanager
async def in_background(*jobs: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run endless jobs for the length of a block. If one of them fails, so does the block."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
            yield
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as errors:
        raise errors.exceptions[0] from None
