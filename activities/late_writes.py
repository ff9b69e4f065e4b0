from typing import TYPE_CHECKING

from temporalio import activity

from turnout.core.jobs import TriageJob

if TYPE_CHECKING:
    from turnout.triage.late_writes import LateWrites


class LateWriteActivities:
    def __init__(self, late_writes: "LateWrites") -> None:
        self._late_writes = late_writes

    @activity.defn(name="recheck_writes")
    async def recheck(self, job: TriageJob) -> None:
        await self._late_writes.recheck(job)
