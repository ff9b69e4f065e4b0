from typing import TYPE_CHECKING

from temporalio import activity

if TYPE_CHECKING:
    from turnout.triage.polling import Poller


class PollingActivities:
    def __init__(self, poller: "Poller") -> None:
        self._poller = poller

    @activity.defn(name="poll")
    async def poll(self) -> None:
        await self._poller.poll_all()
