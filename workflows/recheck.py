from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import ActivityError

from activities.late_writes import LateWriteActivities
from turnout.core.jobs import RecheckJob
from workflows.policies import outside


@workflow.defn(name="Recheck")
class Recheck:
    """After a write that got no answer. Nobody knows when it may land, so this looks several times."""

    @workflow.run
    async def run(self, recheck: RecheckJob) -> None:
        for pause in (0, *recheck.pause_seconds):
            await workflow.sleep(pause)
            with suppress(ActivityError):  # the next look is its retry
                await workflow.execute_activity_method(
                    LateWriteActivities.recheck,
                    recheck.job,
                    summary="Look for what landed late",
                    **outside(recheck.job.timing),
                )
