from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import ActivityError

from activities.late_writes import LateWriteActivities
from turnout.core.jobs import RecheckJob
from workflows.policies import outside


@workflow.defn(name="Recheck")
class Recheck:
    """Runs after a write that got no answer. That may take effect at any time, so this checks repeatedly."""

    @workflow.run
    async def run(self, recheck: RecheckJob) -> None:
        for pause in (0, *recheck.pause_seconds):
            await workflow.sleep(pause)
            with suppress(ActivityError):  # the next check is its retry
                await workflow.execute_activity_method(
                    LateWriteActivities.recheck,
                    recheck.job,
                    summary="Look for what landed late",
                    **outside(recheck.job.timing),
                )
