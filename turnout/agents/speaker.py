"""Publishes a reply to its request's stream as the model writes it."""

import json
from uuid import UUID

from turnout.core.redaction import redact
from turnout.core.streams import Streams


class Silent:
    """The listener of a step whose text is not shown. Its retries are, since a person waits for them."""

    def __init__(self, streams: Streams, request_id: UUID) -> None:
        self._streams = streams
        self._request_id = request_id

    async def show(self, text: str) -> None:
        pass

    async def retrying(self, reason: str, seconds: float) -> None:
        await self._publish("retry", text=f"{reason} Trying again in {max(seconds, 1):.0f} s.")

    async def _publish(self, kind: str, **data: object) -> bool:
        return await self._streams.publish(self._request_id, kind, json.dumps(data))


class Speaker(Silent):
    """A model's listener.

    `before` is what the request's earlier calls said. With `again`, a lost worker may have streamed more.
    """

    def __init__(self, streams: Streams, request_id: UUID, before: str, *, again: bool) -> None:
        super().__init__(streams, request_id)
        self._before = self._sent = before
        self._is_stale = again
        self._is_checked = not before

    async def show(self, text: str) -> None:
        """If any text failed to publish, the reply is reset and sent whole, so that no client sees a gap."""
        whole = self._before + text
        if not self._is_checked:
            self._is_checked = True
            self._is_stale |= redact(await self._streams.text(self._request_id)) != self._before
        if self._is_stale or not whole.startswith(self._sent):
            self._sent, self._is_stale = "", not await self._publish("reset")
        if not self._is_stale and (news := whole[len(self._sent) :]):
            self._sent, self._is_stale = whole, not await self._publish("token", text=news)

    async def retrying(self, reason: str, seconds: float) -> None:
        self._is_stale = True  # the failed try's text stays until the next try sends some
        await super().retrying(reason, seconds)
