import asyncio

from temporalio import workflow
from temporalio.exceptions import ActivityError

from activities.sprint import SprintActivities as Sprint
from turnout.core.jobs import SprintJob
from turnout.core.payloads import SprintFailure
from workflows.policies import bookkeeping, despite_cancellation, outside, reason_of


@workflow.defn(name="RouteSprint")
class RouteSprint:
    @workflow.run
    async def run(self, job: SprintJob) -> None:
        options = outside(job.timing)
        try:
            await workflow.execute_activity_method(
                Sprint.route, job, summary="Read and score the tickets", **options
            )
            if job.write_labels:
                await workflow.execute_activity_method(
                    Sprint.label, job, summary="Write the labels", **options
                )
        except (ActivityError, asyncio.CancelledError) as error:
            failure = SprintFailure(job=job, reason=reason_of(error))
            await despite_cancellation(
                workflow.execute_local_activity_method(Sprint.fail, failure, **bookkeeping(job.timing))
            )
            raise
