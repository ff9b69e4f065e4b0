"""Scheduled workflows. Each worker brings Temporal's schedules in line with the settings as it starts."""

import asyncio
from datetime import timedelta

import structlog
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
)
from temporalio.service import RPCError, RPCStatusCode

from turnout.core.jobs import SCHEDULE_QUEUE, Timing
from turnout.core.settings import Settings
from workflows.poll import Poll
from workflows.retention import RemoveOldData

RETRY_SECONDS = 10
SWEEP_SECONDS = 3600

log = structlog.get_logger(__name__)


def schedules(settings: Settings) -> dict[str, Schedule | None]:
    """By id. None is one that is turned off."""
    poll = ScheduleActionStartWorkflow(Poll.run, Timing.of(settings), id="poll", task_queue=SCHEDULE_QUEUE)
    sweep = ScheduleActionStartWorkflow(
        RemoveOldData.run, Timing.of(settings), id="retention", task_queue=SCHEDULE_QUEUE
    )
    return {
        "turnout-poll": _every(settings.poll_seconds, poll),
        "turnout-retention": _every(SWEEP_SECONDS, sweep) if settings.retention_days else None,
    }


async def keep_schedules(client: Client, settings: Settings) -> None:
    while True:
        try:
            for id, schedule in schedules(settings).items():
                await (_put(client, id, schedule) if schedule else _remove(client, id))
            return
        except RPCError as error:
            log.warning("The schedules are not set yet", because=error.message)
            await asyncio.sleep(RETRY_SECONDS)


def _every(seconds: int, action: ScheduleActionStartWorkflow) -> Schedule | None:
    if not seconds:
        return None
    interval = timedelta(seconds=seconds)
    # Rounds that were missed while Temporal was down are not run one by one afterwards.
    policy = SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=interval)
    return Schedule(action, ScheduleSpec(intervals=[ScheduleIntervalSpec(interval)]), policy)


async def _put(client: Client, id: str, schedule: Schedule) -> None:
    try:
        await client.create_schedule(id, schedule)
    except ScheduleAlreadyRunningError:
        # Its state stays, so that one which an operator paused in Temporal stays paused.
        await client.get_schedule_handle(id).update(
            lambda known: ScheduleUpdate(
                Schedule(schedule.action, schedule.spec, schedule.policy, known.description.schedule.state)
            )
        )


async def _remove(client: Client, id: str) -> None:
    try:
        await client.get_schedule_handle(id).delete()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
