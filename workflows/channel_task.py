import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError

from activities.channels import ChannelActivities as Channels
from turnout.core.jobs import ChannelJob
from turnout.core.payloads import ChannelFailure
from workflows.policies import bookkeeping, owed, reason_of

LONGEST_SILENCE = 10  # seconds. Short, since a person is waiting for the reply of a lost worker


@workflow.defn(name="ChannelTask")
class ChannelTask:
    """Answers a message, acts on a button or tells of a triage. It retries for up to a day."""

    def __init__(self) -> None:
        self._woken = asyncio.Event()

    @workflow.run
    async def run(self, job: ChannelJob) -> None:
        options = owed(job.timing)
        options["heartbeat_timeout"] = min(options["heartbeat_timeout"], timedelta(seconds=LONGEST_SILENCE))
        try:
            while seconds := await workflow.execute_activity_method(Channels.carry_out, job, **options):
                with suppress(TimeoutError):
                    await workflow.wait_condition(
                        self._woken.is_set, timeout=seconds, timeout_summary="Waiting for a confirmation"
                    )
                self._woken.clear()
        except ActivityError as error:
            failure = ChannelFailure(job=job, reason=reason_of(error))
            await workflow.execute_activity_method(Channels.give_up, failure, **bookkeeping(job.timing))
            raise

    @workflow.signal(name="wake")
    def wake(self) -> None:
        """The person has answered. The answer is in the database."""
        self._woken.set()
