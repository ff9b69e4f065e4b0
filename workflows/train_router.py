from temporalio import workflow

from activities.routing import RoutingActivities
from turnout.core.jobs import TrainingJob
from workflows.policies import outside


@workflow.defn(name="TrainRouter")
class TrainRouter:
    @workflow.run
    async def run(self, job: TrainingJob) -> str:
        return await workflow.execute_activity_method(RoutingActivities.train, job, **outside(job.timing))
