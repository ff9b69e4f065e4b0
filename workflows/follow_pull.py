from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError, WorkflowAlreadyStartedError

from activities.following import FollowingActivities as Following
from turnout.core.jobs import TRIAGE_QUEUE, PullJob, RevisionJob
from turnout.core.payloads import Sighting
from workflows import search
from workflows.policies import LONGEST_PAUSE, outside, owed, reason_of, type_of
from workflows.revise import Revise

MAX_HISTORY_EVENTS = 2000  # then it continues as new, so that it can wait without limit


@workflow.defn(name="FollowPullRequest")
class FollowPullRequest:
    """All its state is in the database, so a lost one can simply be started again."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.run
    async def run(self, job: PullJob) -> str:
        while True:
            if workflow.info().get_current_history_length() > MAX_HISTORY_EVENTS:
                workflow.continue_as_new(job)
            self._woken = False
            seen = await _look(job)
            if seen.revision:
                await _revise(seen.revision)
            if seen.is_over:
                ending = await _tell_ticket(job)
                if not self._woken:  # else it may have been reopened
                    return ending
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._woken,
                    timeout=timedelta(seconds=seen.again_in_seconds),
                    timeout_summary="Until a webhook or the next poll",
                )

    @workflow.signal(name="wake")
    def wake(self) -> None:
        self._woken = True


async def _look(job: PullJob) -> Sighting:
    try:
        return await workflow.execute_activity_method(
            Following.look, job, summary="Read the pull request", **outside(job.timing)
        )
    except ActivityError as error:
        if workflow.cancellation_reason() is not None or type_of(error) == "NotFound":  # its run is gone
            raise
        return Sighting(again_in_seconds=LONGEST_PAUSE.total_seconds())


async def _revise(revision: RevisionJob) -> None:
    """It is not awaited, so that remarks, a push and a stop are seen while it works."""
    job = revision.job
    with suppress(WorkflowAlreadyStartedError):
        await workflow.start_child_workflow(
            Revise.run,
            revision,
            id=revision.workflow_id,
            task_queue=TRIAGE_QUEUE,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            search_attributes=search.findable_by(job.workspace_id, job.issue_key),
            static_summary=f"Revision {revision.number} of {job.issue_key}, for {revision.why}",
        )


async def _tell_ticket(job: PullJob) -> str:
    try:
        return await workflow.execute_activity_method(
            Following.tell_ticket, job, summary="Tell the ticket", **owed(job.timing)
        )
    except ActivityError as error:
        return f"The ticket was not told. {reason_of(error)}"
