from temporalio import workflow
from temporalio.common import RetryPolicy

from activities.polling import PollingActivities
from turnout.core.jobs import Timing
from workflows.policies import outside


@workflow.defn(name="Poll")
class Poll:
    @workflow.run
    async def run(self, timing: Timing) -> None:
        options = outside(timing)
        options["retry_policy"] = RetryPolicy(maximum_attempts=1)  # the next round is the retry
        await workflow.execute_activity_method(
            PollingActivities.poll, summary="Poll Jira and GitHub", **options
        )
