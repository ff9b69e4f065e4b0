from typing import TYPE_CHECKING

from temporalio import activity

from turnout.core.payloads import Removed

if TYPE_CHECKING:
    from turnout.operation.retention import Retention


class RetentionActivities:
    def __init__(self, retention: "Retention") -> None:
        self._retention = retention

    @activity.defn(name="remove_old_data")
    async def sweep(self) -> Removed:
        return await self._retention.sweep()
