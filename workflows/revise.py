import asyncio

from temporalio import workflow
from temporalio.exceptions import ActivityError

from activities.following import RevisionActivities as Revision
from turnout.core.jobs import RevisionJob
from turnout.core.payloads import RevisionEnd
from workflows.policies import bookkeeping, despite_cancellation, outside, owed, reason_of


@workflow.defn(name="Revise")
class Revise:
    """One revision. It needs no undo, since its only change to the branch is one push."""

    @workflow.run
    async def run(self, revision: RevisionJob) -> str:
        options, failure = outside(revision.job.timing), None
        try:
            written = await workflow.execute_activity_method(
                Revision.write, revision, summary="Write and prove", **options
            )
            if not written.ends_run:
                await workflow.execute_activity_method(Revision.push, revision, summary="Push", **options)
        except (ActivityError, asyncio.CancelledError) as error:
            failure = reason_of(error)
        return await despite_cancellation(_wind_up(revision, failure))


async def _wind_up(revision: RevisionJob, failure: str | None) -> str:
    timing, end = revision.job.timing, RevisionEnd(job=revision)
    if failure:
        await workflow.execute_activity_method(
            Revision.fail,
            RevisionEnd(job=revision, reason=failure),
            summary="Record the failure",
            **bookkeeping(timing),
        )
    try:
        await workflow.execute_activity_method(Revision.answer, revision, summary="Answer", **owed(timing))
    except ActivityError as error:
        end.reason = reason_of(error)
    return await workflow.execute_activity_method(
        Revision.end, end, summary="Record the outcome", **bookkeeping(timing)
    )
