"""What every activity needs: its place, heartbeats, and failures that Temporal understands and may keep."""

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

from activities.shares import NoPlace, Places
from turnout.core import metrics
from turnout.core.errors import Paused, TurnoutError, Unavailable
from turnout.core.redaction import redact

HEARTBEAT_SECONDS = 1  # a cancellation reaches an activity only in the answer to one
BEATING_AT_FULL_PACE = 10
MAX_MESSAGE_CHARS = 1000
LOGGED_IDS = ("workspace_id", "request_id", "run_id")
NO_PLACE = "NoPlace"
PATIENCE_SECONDS = 30  # for a place

# These have places of their own, so that they never wait behind a model.
NEED_NO_MODEL = {
    *("read_ticket", "open_draft_pr", "update_jira", "undo_run", "report_failure"),
    *("push_revision", "answer_revision", "call_tool", "route_sprint", "label_sprint"),
}

log = structlog.get_logger(__name__)


class TurnoutInterceptor(Interceptor):
    def __init__(self, places: int) -> None:
        self._for_models, self._for_others = Places(places), Places(places)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        is_light = activity.info().activity_type in NEED_NO_MODEL
        return _Activity(next, self._for_others if is_light else self._for_models)


class _Activity(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, places: Places) -> None:
        super().__init__(next)
        self._places = places

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info, began, outcome = activity.info(), time.perf_counter(), "cancelled"
        party = _party(input.args)
        beating = info.heartbeat_timeout and asyncio.create_task(self._beat(info.heartbeat_timeout, party))
        where = {"activity": info.activity_type, "workflow": info.workflow_id, "try": info.attempt}
        structlog.contextvars.bind_contextvars(**where, **_ids(input.args))  # each activity is its own task
        try:
            result = await self._past_pauses(input, party)
            outcome = "succeeded"
            return result
        except NoPlace:
            outcome = "postponed"
            raise ApplicationError(
                "The worker has no place for it yet.",
                type=NO_PLACE,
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

    async def _past_pauses(self, input: ExecuteActivityInput, party: Hashable) -> Any:
        """A paused connection was not asked, so that costs no try. The wait holds no place."""
        info = activity.info()
        timeout = info.heartbeat_timeout and info.start_to_close_timeout
        left = timeout.total_seconds() / 4 if timeout else 0
        while True:
            try:
                async with self._place(info, party):
                    return await super().execute_activity(input)
            except Paused as pause:
                if not pause.retry_after or (left := left - pause.retry_after) < 0:
                    raise
                await asyncio.sleep(pause.retry_after)

    def _place(self, info: activity.Info, party: Hashable) -> AbstractAsyncContextManager[None]:
        """Only what has a heartbeat can take long. Bookkeeping runs at once."""
        if not (info.heartbeat_timeout and info.start_to_close_timeout):
            return nullcontext()
        patience = min(PATIENCE_SECONDS, info.start_to_close_timeout.total_seconds() / 10)
        # A later try stays, since scheduling it anew would forget the earlier ones.
        return self._places.take(party, patience if info.attempt == 1 else None)

    async def _beat(self, timeout: timedelta, party: Hashable) -> None:
        """A crowd beats slowly, or one workspace's hanging steps would keep Temporal busy."""
        while True:
            crowd = max(1, self._places.count(party) / BEATING_AT_FULL_PACE)
            await asyncio.sleep(min(HEARTBEAT_SECONDS * crowd, timeout.total_seconds() / 4))
            activity.heartbeat()


def _party(arguments: Sequence[Any]) -> Hashable:
    """Somebody waits for a chat, so it is not in line with its workspace's tickets."""
    job = next(iter(jobs_in(arguments)), None)
    return getattr(job, "workspace_id", None), bool(getattr(job, "issue_key", None))


def jobs_in(arguments: Sequence[Any]) -> list[Any]:
    """The argument of a workflow or an activity is a job, or holds one as `job`."""
    return [jobs_in([each.job])[0] if hasattr(each, "job") else each for each in arguments]


def _ids(arguments: Sequence[Any]) -> dict[str, object]:
    return {name: id for job in jobs_in(arguments) for name in LOGGED_IDS if (id := getattr(job, name, None))}


def _message(text: str) -> str:
    return redact(text)[:MAX_MESSAGE_CHARS]
