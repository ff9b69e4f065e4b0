"""What every activity needs: a slot, heartbeats, and errors that are safe to keep in Temporal's history."""

import asyncio
import time
from collections.abc import Hashable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import timedelta
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from activities.shares import NoSlot, Slots
from turnout.core import metrics
from turnout.core.errors import Paused, TurnoutError, Unavailable
from turnout.core.redaction import redact

HEARTBEAT_SECONDS = 1  # an activity learns of a cancellation only in the reply to a heartbeat
BEATING_AT_FULL_PACE = 10
MAX_MESSAGE_CHARS = 1000
LOGGED_IDS = ("workspace_id", "request_id", "run_id")
NO_SLOT = "NoPlace"  # saved histories hold this name
SLOT_WAIT_SECONDS = 30

# These have their own slots, so that they never wait behind a model.
NEED_NO_MODEL = {
    *("read_ticket", "open_draft_pr", "update_jira", "undo_run", "report_failure"),
    *("push_revision", "answer_revision", "call_tool", "route_sprint", "label_sprint"),
}

log = structlog.get_logger(__name__)


class TurnoutInterceptor(Interceptor):
    def __init__(self, slots: int) -> None:
        self._for_models, self._for_others = Slots(slots), Slots(slots)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        is_light = activity.info().activity_type in NEED_NO_MODEL
        return _Activity(next, self._for_others if is_light else self._for_models)


class _Activity(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, slots: Slots) -> None:
        super().__init__(next)
        self._slots = slots

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info, began, outcome = activity.info(), time.perf_counter(), "cancelled"
        tenant = _tenant(input.args)
        beating = info.heartbeat_timeout and asyncio.create_task(self._beat(info.heartbeat_timeout, tenant))
        where = {"activity": info.activity_type, "workflow": info.workflow_id, "try": info.attempt}
        structlog.contextvars.bind_contextvars(**where, **_ids(input.args))  # each activity is its own task
        try:
            result = await self._past_pauses(input, tenant)
            outcome = "succeeded"
            return result
        except NoSlot:
            outcome = "postponed"
            raise ApplicationError(
                "The worker has no free slot for it yet.",
                type=NO_SLOT,
                non_retryable=True,
                category=ApplicationErrorCategory.BENIGN,
            ) from None
        except Unavailable as error:
            outcome = "unavailable"
            log.warning(str(error))
            delay = timedelta(seconds=error.retry_after) if error.retry_after else None
            raise ApplicationError(_message(str(error)), type="Unavailable", next_retry_delay=delay) from None
        except TurnoutError as error:
            outcome = "failed"
            log.warning(str(error))
            raise ApplicationError(
                _message(str(error)), type=type(error).__name__, non_retryable=True
            ) from None
        except Exception as error:
            outcome = "unexpected"
            # Its text could hold anything, so it goes to the log alone, not to the history or the ticket.
            log.exception("An activity failed unexpectedly")
            message = f"Turnout met an unexpected {type(error).__name__}. The worker's log has the details."
            raise ApplicationError(message, type="Unexpected") from None
        finally:
            metrics.STEP_SECONDS.labels(info.activity_type, outcome).observe(time.perf_counter() - began)
            if beating:
                beating.cancel()

    async def _past_pauses(self, input: ExecuteActivityInput, tenant: Hashable) -> Any:
        """Waits out a connection's pause without using a try or holding a slot."""
        info = activity.info()
        timeout = info.heartbeat_timeout and info.start_to_close_timeout
        left = timeout.total_seconds() / 4 if timeout else 0
        while True:
            try:
                async with self._slot(info, tenant):
                    return await super().execute_activity(input)
            except Paused as pause:
                if not pause.retry_after or (left := left - pause.retry_after) < 0:
                    raise
                await asyncio.sleep(pause.retry_after)

    def _slot(self, info: activity.Info, tenant: Hashable) -> AbstractAsyncContextManager[None]:
        """Only activities with a heartbeat can take long, so the others need no slot."""
        if not (info.heartbeat_timeout and info.start_to_close_timeout):
            return nullcontext()
        timeout = min(SLOT_WAIT_SECONDS, info.start_to_close_timeout.total_seconds() / 10)
        # A retry waits here, since rescheduling it would reset its count of attempts.
        return self._slots.take(tenant, timeout if info.attempt == 1 else None)

    async def _beat(self, timeout: timedelta, tenant: Hashable) -> None:
        """A tenant with many running steps heartbeats less often, so that it cannot overload Temporal."""
        while True:
            crowd = max(1, self._slots.count(tenant) / BEATING_AT_FULL_PACE)
            await asyncio.sleep(min(HEARTBEAT_SECONDS * crowd, timeout.total_seconds() / 4))
            activity.heartbeat()


def _tenant(arguments: Sequence[Any]) -> Hashable:
    """A workspace's chats and tickets count as two tenants, since a person is waiting for a chat."""
    job = next(iter(jobs_in(arguments)), None)
    return getattr(job, "workspace_id", None), bool(getattr(job, "issue_key", None))


def jobs_in(arguments: Sequence[Any]) -> list[Any]:
    """The argument of a workflow or an activity is a job, or holds one as `job`."""
    return [jobs_in([each.job])[0] if hasattr(each, "job") else each for each in arguments]


def _ids(arguments: Sequence[Any]) -> dict[str, object]:
    return {name: id for job in jobs_in(arguments) for name in LOGGED_IDS if (id := getattr(job, name, None))}


def _message(text: str) -> str:
    return redact(text)[:MAX_MESSAGE_CHARS]
