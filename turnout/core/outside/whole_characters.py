"""Repairs JSON replies as they arrive, since a server that shortens a text may cut an emoji in two."""

from collections.abc import AsyncIterator

import httpx2

from turnout.core.storable import whole_json_bytes


async def whole_characters(response: httpx2.Response) -> None:
    """A response hook for httpx2. It must follow `SizeLimit`, which decompresses and bounds the body."""
    media_type = response.headers.get("Content-Type", "").lower()
    if "json" in media_type or "event-stream" in media_type:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _MendedBody(response.stream)


class _MendedBody(httpx2.AsyncByteStream):
    def __init__(self, source: httpx2.AsyncByteStream) -> None:
        self._source = source

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._source:
            # No escape, and no pair of them, goes on past one of these.
            if end := max(map(chunk.rfind, b'" \r\n')) + 1:
                yield whole_json_bytes(bytes(held) + chunk[:end])
                held.clear()
            held += chunk[end:]
        yield whole_json_bytes(bytes(held))

    async def aclose(self) -> None:
        await self._source.aclose()
