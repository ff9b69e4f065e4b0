from temporalio import workflow
from temporalio.common import RetryPolicy

from activities.polling import PollingActivities
from turnout.core.jobs import PollJob, Timing
from workflows.policies import Options, outside


@workflow.defn(name="Poll")
class Poll:
    """Starts each workspace's poll without waiting, so that a slow one delays no other."""

    @workflow.run
    async def run(self, timing: Timing) -> None:
        await workflow.execute_activity_method(
            PollingActivities.poll, summary="Start each workspace's poll", **_once(timing)
        )


@workflow.defn(name="PollWorkspace")
class PollWorkspace:
    @workflow.run
    async def run(self, job: PollJob) -> None:
        summary = "Sync a folder of documents" if job.folder_id else "Poll the trackers"
        await workflow.execute_activity_method(
            PollingActivities.poll_workspace, job, summary=summary, **_once(job.timing)
        )


def _once(timing: Timing) -> Options:
    """The next round is the retry."""
    return {**outside(timing), "retry_policy": RetryPolicy(maximum_attempts=1)}
