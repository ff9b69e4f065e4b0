from temporalio import workflow

from activities.retention import RetentionActivities
from turnout.core.jobs import Timing
from turnout.core.payloads import Removed
from workflows.policies import outside


@workflow.defn(name="RemoveOldData")
class RemoveOldData:
    @workflow.run
    async def run(self, timing: Timing) -> Removed:
        return await workflow.execute_activity_method(RetentionActivities.sweep, **outside(timing))
