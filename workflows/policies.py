"""Named timeouts and retry policies, and helpers for failures."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, TypedDict, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError, is_cancelled_exception

from activities.agents import AgentActivities
from turnout.core.jobs import RequestJob, Timing
from turnout.core.payloads import RequestFailure

Result = TypeVar("Result")

LONGEST_PAUSE = timedelta(minutes=5)


class LocalOptions(TypedDict):
    start_to_close_timeout: timedelta
    retry_policy: RetryPolicy


class Options(LocalOptions, total=False):
    schedule_to_close_timeout: timedelta
    heartbeat_timeout: timedelta
    cancellation_type: workflow.ActivityCancellationType


def _retries(timing: Timing, attempts: int = 0) -> RetryPolicy:
    first = timedelta(seconds=timing.first_retry_seconds)
    return RetryPolicy(
        initial_interval=first, maximum_interval=max(first, LONGEST_PAUSE), maximum_attempts=attempts
    )


def quick(timing: Timing) -> LocalOptions:
    return {
        "start_to_close_timeout": timedelta(seconds=30),
        "retry_policy": _retries(timing, timing.step_attempts),
    }


def bookkeeping(timing: Timing) -> LocalOptions:
    """Records an outcome in our own database, however long that is down."""
    return {"start_to_close_timeout": timedelta(seconds=30), "retry_policy": _retries(timing)}


def outside(timing: Timing) -> Options:
    """Calls other people's services. A cancellation waits for it, so that no write follows the undo."""
    return {
        "start_to_close_timeout": timedelta(seconds=timing.step_timeout_seconds),
        "heartbeat_timeout": timedelta(seconds=timing.heartbeat_timeout_seconds),
        "retry_policy": _retries(timing, timing.step_attempts),
        "cancellation_type": workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    }


def awaited(job: RequestJob, attempts: int = 3) -> Options:
    """Calls a model. It gives up sooner if a person waits, and a cancellation does not wait for it."""
    timing = job.timing
    return {
        **outside(timing),
        "retry_policy": _retries(
            timing, timing.step_attempts if job.issue_key else min(attempts, timing.step_attempts)
        ),
        "cancellation_type": workflow.ActivityCancellationType.TRY_CANCEL,
    }


def owed(timing: Timing) -> Options:
    """For an undo or a report that must not be lost: retried until `owed_seconds` have passed."""
    deadline = timedelta(seconds=timing.owed_seconds)
    return {**outside(timing), "retry_policy": _retries(timing), "schedule_to_close_timeout": deadline}


def reason_of(error: BaseException) -> str:
    if is_cancelled_exception(error):
        return "Somebody cancelled it."
    for failure in (error, error.__cause__):  # a local activity's failure comes unwrapped
        if isinstance(failure, ApplicationError):
            return failure.message
    return "It timed out, or its worker was lost, on every try."


def type_of(error: BaseException) -> str | None:
    return error.__cause__.type if isinstance(error.__cause__, ApplicationError) else None


async def despite_cancellation(work: Coroutine[Any, Any, Result]) -> Result:
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:  # Temporal cancels a workflow only once
        return await task


@asynccontextmanager
async def recording_failure(job: RequestJob) -> AsyncIterator[None]:
    """However the block fails, the request ends and says why."""
    try:
        yield
    except (FailureError, asyncio.CancelledError) as error:
        failure = RequestFailure(job=job, reason=reason_of(error))
        await despite_cancellation(
            workflow.execute_local_activity_method(AgentActivities.fail, failure, **bookkeeping(job.timing))
        )
        raise
