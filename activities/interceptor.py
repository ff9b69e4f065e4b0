"""What every activity needs: heartbeats, and failures that Temporal understands and may keep."""

import asyncio
from datetime import timedelta
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from turnout.errors import TurnoutError, Unavailable
from turnout.redaction import redact

HEARTBEAT_SECONDS = 1  # a cancellation reaches an activity only in the answer to one
MAX_MESSAGE_CHARS = 1000

log = structlog.get_logger(__name__)


class TurnoutInterceptor(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Activity(next)


class _Activity(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info = activity.info()
        beating = info.heartbeat_timeout and asyncio.create_task(_beat(info.heartbeat_timeout))
        where = {"activity": info.activity_type, "workflow": info.workflow_id, "try": info.attempt}
        try:
            return await super().execute_activity(input)
        except Unavailable as error:
            log.warning(str(error), **where)
            delay = timedelta(seconds=error.retry_after) if error.retry_after else None
            raise ApplicationError(_message(str(error)), type="Unavailable", next_retry_delay=delay) from None
        except TurnoutError as error:
            log.warning(str(error), **where)
            raise ApplicationError(
                _message(str(error)), type=type(error).__name__, non_retryable=True
            ) from None
        except Exception as error:
            # Its text could hold anything, so it goes to the log alone, not to the history or the ticket.
            log.exception("An activity failed unexpectedly", **where)
            message = f"Turnout met an unexpected {type(error).__name__}. The worker's log has the details."
            raise ApplicationError(message, type="Unexpected") from None
        finally:
            if beating:
                beating.cancel()


async def _beat(timeout: timedelta) -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(min(HEARTBEAT_SECONDS, timeout.total_seconds() / 4))


def _message(text: str) -> str:
    return redact(text)[:MAX_MESSAGE_CHARS]
