from temporalio import activity

from turnout.operation.retention import Removed, Retention


class RetentionActivities:
    def __init__(self, retention: Retention) -> None:
        self._retention = retention

    @activity.defn(name="remove_old_data")
    async def sweep(self) -> Removed:
        return await self._retention.sweep()
