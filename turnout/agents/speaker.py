"""Passes a growing reply on to whoever follows its request."""

import json
from uuid import UUID

from turnout.core.streams import Streams


class Speaker:
    """A model's listener. `before` is what the request's earlier model calls have said."""

    def __init__(self, streams: Streams, request_id: UUID, before: str) -> None:
        self._streams = streams
        self._request_id = request_id
        self._before = self._sent = before

    async def show(self, text: str) -> None:
        # What a broken try has said stays until the next try says something else, or more.
        if not self._sent.startswith(self._before + text):
            await self.settle(text)

    async def settle(self, text: str) -> None:
        """Leave exactly this as the call's text."""
        whole = self._before + text
        if not whole.startswith(self._sent):
            await self._reset()
        if news := whole[len(self._sent) :]:
            self._sent = whole
            await self._publish("token", text=news)

    async def start_again(self) -> None:
        """After a lost worker, of whose tokens nothing is known."""
        await self._reset()
        await self.settle("")

    async def retrying(self, reason: str, seconds: float) -> None:
        await self._publish("retry", text=f"{reason} Trying again in {max(seconds, 1):.0f} s.")

    async def _reset(self) -> None:
        self._sent = ""
        await self._publish("reset")

    async def _publish(self, kind: str, **data: object) -> None:
        await self._streams.publish(self._request_id, kind, json.dumps(data))
