"""Schedules an activity again when a worker had no slot for it. That uses no try, and no workflow sees it."""

import asyncio
from datetime import timedelta
from typing import Any, cast

from temporalio import workflow
from temporalio.exceptions import ActivityError
from temporalio.worker import (
    Interceptor,
    StartActivityInput,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowOutboundInterceptor,
)

from activities.interceptor import NO_SLOT
from workflows.policies import LONGEST_PAUSE, type_of

SHORTEST_PAUSE = timedelta(seconds=5)


class WaitForSlot(Interceptor):
    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        return _Inbound


class _Inbound(WorkflowInboundInterceptor):
    def init(self, outbound: WorkflowOutboundInterceptor) -> None:
        super().init(_Outbound(outbound))


class _Outbound(WorkflowOutboundInterceptor):
    def start_activity(self, input: StartActivityInput) -> workflow.ActivityHandle[Any]:
        # This must be awaited directly, as `execute_activity` does. A task would reorder cancellations.
        return cast(workflow.ActivityHandle[Any], self._until_accepted(input))

    async def _until_accepted(self, input: StartActivityInput) -> Any:
        task = asyncio.current_task()
        assert task
        began, cancellations = workflow.now(), task.cancelling()
        while True:
            try:
                return await super().start_activity(input)
            except ActivityError as error:
                if type_of(error) != NO_SLOT:
                    raise
            if task.cancelling() > cancellations:  # the worker returned it before the cancellation reached it
                raise asyncio.CancelledError
            # It grows with the wait, so that a long queue costs Temporal little.
            pause = min(max((workflow.now() - began) / 2, SHORTEST_PAUSE), LONGEST_PAUSE)
            await workflow.sleep(pause * workflow.random().uniform(0.5, 1), summary="Waiting for a worker")
