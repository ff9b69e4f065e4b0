"""The library's `Runner`, on Temporal."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import Any
from uuid import uuid4

import structlog
from temporalio.api.enums.v1 import IndexedValueType, TaskQueueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest, ListSearchAttributesRequest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import (
    Client,
    Interceptor,
    OutboundInterceptor,
    StartWorkflowInput,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowHandle,
)
from temporalio.common import Priority, WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from activities.interceptor import jobs_in
from turnout.core.errors import Unavailable
from turnout.core.fields import reveal
from turnout.core.jobs import (
    AGENT_QUEUE,
    CHANNEL_QUEUE,
    ROUTING_QUEUE,
    SCHEDULE_QUEUE,
    ChannelJob,
    PollJob,
    PullJob,
    RecheckJob,
    RequestJob,
    SprintJob,
    TrainingJob,
    TriageJob,
    WorkflowState,
)
from turnout.core.settings import Settings
from workflows import search
from workflows.bug_triage import BugTriage
from workflows.channel_task import ChannelTask
from workflows.follow_pull import FollowPullRequest
from workflows.poll import PollWorkspace
from workflows.recheck import Recheck
from workflows.route_request import RouteRequest
from workflows.route_sprint import RouteSprint
from workflows.train_router import TrainRouter

RPC_TIMEOUT = timedelta(seconds=5)

log = structlog.get_logger(__name__)


def _tls(settings: Settings) -> TLSConfig | None:
    """An API key or a certificate implies it, unless TURNOUT_TEMPORAL_TLS says otherwise."""
    files = (settings.temporal_tls_ca_file, settings.temporal_tls_cert_file, settings.temporal_tls_key_file)
    implied = settings.temporal_api_key or settings.temporal_tls_server_name or any(files)
    if not (implied if settings.temporal_tls is None else settings.temporal_tls):
        return None
    authority, certificate, key = (file.read_bytes() if file else None for file in files)
    return TLSConfig(
        server_root_ca_cert=authority,
        domain=settings.temporal_tls_server_name,
        client_cert=certificate,
        client_private_key=key,
    )


@cache
def _runtime() -> Runtime:
    """The SDK's Rust core would otherwise print its own logs, which are neither JSON nor redacted."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding)))


@contextmanager
def _unless_not_found() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


class _FairToWorkspaces(Interceptor):
    """Where a queue backs up, Temporal serves workspaces in turn. Activities and children inherit the key."""

    def intercept_client(self, next: OutboundInterceptor) -> OutboundInterceptor:
        return _KeyedByWorkspace(next)


class _KeyedByWorkspace(OutboundInterceptor):
    async def start_workflow(self, input: StartWorkflowInput) -> WorkflowHandle[Any, Any]:
        for job in jobs_in(input.args):
            if workspace_id := getattr(job, "workspace_id", None):
                input.priority = Priority(fairness_key=str(workspace_id))
        return await super().start_workflow(input)


class Temporal:
    """Connects on first use, so that the API can take webhooks while Temporal is down."""

    def __init__(self, settings: Settings) -> None:
        self._address = settings.temporal_address
        self._namespace = settings.temporal_namespace
        self._api_key = reveal(settings.temporal_api_key)
        self._tls = _tls(settings)
        self._client: Client | None = None

    async def client(self) -> Client:
        if self._client is None:
            with self._outage_as_unavailable():
                try:
                    client = await Client.connect(
                        self._address,
                        namespace=self._namespace,
                        api_key=self._api_key,
                        tls=self._tls,
                        data_converter=pydantic_data_converter,
                        runtime=_runtime(),
                        interceptors=[_FairToWorkspaces()],
                    )
                except RuntimeError as error:  # how the SDK reports a failed connection
                    how = f" over TLS: {error}" if self._tls else "."
                    raise Unavailable(f"Temporal does not answer at {self._address}{how}") from error
                await self._register_search_attributes(client)
            self._client = self._client or client
        return self._client

    async def start_routing(self, job: RequestJob) -> bool:
        client = await self.client()
        with self._outage_as_unavailable():
            try:
                await client.start_workflow(
                    RouteRequest.run,
                    job,
                    id=job.workflow_id("route"),
                    task_queue=ROUTING_QUEUE,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    search_attributes=search.findable_by(job.workspace_id, job.issue_key),
                    request_eager_start=True,
                    rpc_timeout=RPC_TIMEOUT,
                )
            except WorkflowAlreadyStartedError:
                return False
        return True

    async def start_triage(self, job: TriageJob) -> None:
        client = await self.client()
        with self._outage_as_unavailable():
            await client.start_workflow(
                BugTriage.run,
                job,
                id=job.workflow_id,
                task_queue=job.queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                search_attributes=search.findable_by(job.workspace_id, job.issue_key),
                static_summary=job.title,
                rpc_timeout=RPC_TIMEOUT,
            )

    async def start_recheck(self, job: RecheckJob) -> None:
        client, triage = await self.client(), job.job
        with self._outage_as_unavailable():
            await client.start_workflow(
                Recheck.run,
                job,
                id=f"{triage.workflow_id}-recheck-{uuid4().hex[:8]}",
                task_queue=SCHEDULE_QUEUE,
                search_attributes=search.findable_by(triage.workspace_id, triage.issue_key),
                static_summary=f"A write for {triage.issue_key} got no answer",
                rpc_timeout=RPC_TIMEOUT,
            )

    async def follow(self, job: PullJob) -> None:
        client = await self.client()
        with self._outage_as_unavailable():
            await client.start_workflow(
                FollowPullRequest.run,
                job,
                id=job.workflow_id,
                task_queue=SCHEDULE_QUEUE,  # on the triage queue, it would wait behind the fixes
                start_signal="wake",
                search_attributes=search.findable_by(job.workspace_id, job.issue_key),
                static_summary=f"The pull request for {job.issue_key}",
                rpc_timeout=RPC_TIMEOUT,
            )

    async def start_training(self, job: TrainingJob) -> bool:
        client = await self.client()
        with self._outage_as_unavailable():
            try:
                await client.start_workflow(
                    TrainRouter.run,
                    job,
                    id=f"train-{job.workspace_id}",
                    task_queue=AGENT_QUEUE,
                    search_attributes=search.findable_by(job.workspace_id, None),
                    rpc_timeout=RPC_TIMEOUT,
                )
            except WorkflowAlreadyStartedError:
                return False
        return True

    async def start_poll(self, job: PollJob) -> None:
        client = await self.client()
        with self._outage_as_unavailable():
            await client.start_workflow(
                PollWorkspace.run,
                job,
                id=job.workflow_id,
                task_queue=SCHEDULE_QUEUE,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                search_attributes=search.findable_by(job.workspace_id, None),
                rpc_timeout=RPC_TIMEOUT,
            )

    async def start_sprint(self, job: SprintJob) -> None:
        client = await self.client()
        with self._outage_as_unavailable():
            await client.start_workflow(
                RouteSprint.run,
                job,
                id=job.workflow_id,
                task_queue=AGENT_QUEUE,
                id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
                search_attributes=search.findable_by(job.workspace_id, None),
                rpc_timeout=RPC_TIMEOUT,
            )

    async def start_channel_task(self, job: ChannelJob) -> None:
        client = await self.client()
        with self._outage_as_unavailable(), suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                ChannelTask.run,
                job,
                id=job.workflow_id,
                task_queue=CHANNEL_QUEUE,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                search_attributes=search.findable_by(job.workspace_id, None),
                rpc_timeout=RPC_TIMEOUT,
            )

    async def state_of(self, workflow_id: str) -> WorkflowState:
        handle = (await self.client()).get_workflow_handle(workflow_id)
        with self._outage_as_unavailable(), _unless_not_found():
            described = await handle.describe(rpc_timeout=RPC_TIMEOUT)
            if described.status == WorkflowExecutionStatus.TERMINATED:
                return "stopped"
            return "completed" if described.close_time else "running"
        return "unknown"

    async def cancel(self, workflow_id: str) -> bool:
        handle = (await self.client()).get_workflow_handle(workflow_id)
        with self._outage_as_unavailable(), _unless_not_found():
            if await self.state_of(workflow_id) == "running":
                await handle.cancel(rpc_timeout=RPC_TIMEOUT)
                return True
        return False

    async def signal(self, workflow_id: str, name: str) -> None:
        handle = (await self.client()).get_workflow_handle(workflow_id)
        with self._outage_as_unavailable(), _unless_not_found():
            await handle.signal(name, rpc_timeout=RPC_TIMEOUT)

    async def ping(self) -> None:
        service = (await self.client()).workflow_service
        request = DescribeNamespaceRequest(namespace=self._namespace)
        with self._outage_as_unavailable():
            try:
                await service.describe_namespace(request, timeout=RPC_TIMEOUT)
            except RPCError as error:
                if error.status != RPCStatusCode.CANCELLED:
                    raise
                # A connection that the server retires cancels the calls on it, which is no outage.
                await service.describe_namespace(request, timeout=RPC_TIMEOUT)

    async def wait_for(self, workflow_id: str, seconds: float) -> None:
        handle = (await self.client()).get_workflow_handle(workflow_id)
        with suppress(TimeoutError, WorkflowFailureError, RPCError):
            await asyncio.wait_for(handle.result(), seconds)

    async def require_worker(self, queue: str) -> str:
        service = (await self.client()).workflow_service
        request = DescribeTaskQueueRequest(namespace=self._namespace, task_queue=TaskQueue(name=queue))
        with self._outage_as_unavailable():
            pollers = (await service.describe_task_queue(request, timeout=RPC_TIMEOUT)).pollers
        # Temporal lists a poller for minutes after it has gone. A live one asks again every minute.
        if not (live := [each for each in pollers if time.time() - each.last_access_time.seconds < 70]):
            raise Unavailable(f"No process serves the queue {queue}.")
        return f"{len(live)} serving {queue}"

    async def longest_wait(self, queue: str) -> float:
        service, waits = (await self.client()).workflow_service, []
        for kind in (TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY):
            request = DescribeTaskQueueRequest(
                namespace=self._namespace,
                task_queue=TaskQueue(name=queue),
                task_queue_type=kind,
                report_stats=True,
            )
            with self._outage_as_unavailable():
                stats = (await service.describe_task_queue(request, timeout=RPC_TIMEOUT)).stats
            waits.append(stats.approximate_backlog_age.ToTimedelta().total_seconds())
        return max(waits)

    async def _register_search_attributes(self, client: Client) -> None:
        operator, namespace = client.operator_service, self._namespace
        try:
            known = await operator.list_search_attributes(ListSearchAttributesRequest(namespace=namespace))
        except RPCError as error:
            if error.status not in (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNIMPLEMENTED):
                raise
            log.warning(
                "Add these Keyword search attributes yourself", names=[key.name for key in search.ALL]
            )
            return
        keyword = IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD
        if missing := {key.name: keyword for key in search.ALL if key.name not in known.custom_attributes}:
            request = AddSearchAttributesRequest(namespace=namespace, search_attributes=missing)
            await operator.add_search_attributes(request)

    @contextmanager
    def _outage_as_unavailable(self) -> Iterator[None]:
        try:
            yield
        except RPCError as error:
            if error.status == RPCStatusCode.INVALID_ARGUMENT:
                raise
            raise Unavailable(f"Temporal at {self._address} is unavailable: {error.message}") from error
