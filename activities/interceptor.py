"""What every activity needs: heartbeats, and failures that Temporal understands and may keep."""

import asyncio
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from turnout.core import metrics
from turnout.core.errors import TurnoutError, Unavailable
from turnout.core.redaction import redact

HEARTBEAT_SECONDS = 1  # a cancellation reaches an activity only in the answer to one
MAX_MESSAGE_CHARS = 1000
LOGGED_IDS = ("workspace_id", "request_id", "run_id")

log = structlog.get_logger(__name__)


class TurnoutInterceptor(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Activity(next)


class _Activity(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info, began, outcome = activity.info(), time.perf_counter(), "cancelled"
        beating = info.heartbeat_timeout and asyncio.create_task(_beat(info.heartbeat_timeout))
        where = {"activity": info.activity_type, "workflow": info.workflow_id, "try": info.attempt}
        structlog.contextvars.bind_contextvars(**where, **_ids(input.args))  # each activity is its own task
        try:
            result = await super().execute_activity(input)
            outcome = "succeeded"
            return result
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


def _ids(arguments: Sequence[Any]) -> dict[str, object]:
    """An activity's argument is a job, or holds one as `job`."""
    jobs = [getattr(each, "job", each) for each in arguments]
    return {name: id for job in jobs for name in LOGGED_IDS if (id := getattr(job, name, None))}


async def _beat(timeout: timedelta) -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(min(HEARTBEAT_SECONDS, timeout.total_seconds() / 4))


def _message(text: str) -> str:
    return redact(text)[:MAX_MESSAGE_CHARS]
