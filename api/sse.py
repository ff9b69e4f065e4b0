"""Server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from fastapi.responses import StreamingResponse

KEEP_ALIVE_SECONDS = 15


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(
        self, frames: AsyncIterator[str], headers: Mapping[str, str] | None = None, status_code: int = 200
    ) -> None:
        unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(_kept_alive(frames), status_code, unbuffered | dict(headers or {}))


def frame(data: Any, *, kind: str | None = None, id: str | None = None) -> str:
    fields = {"id": id, "event": kind, "data": data if isinstance(data, str) else json.dumps(data)}
    return "".join(f"{name}: {value}\n" for name, value in fields.items() if value) + "\n"


async def _kept_alive(frames: AsyncIterator[str]) -> AsyncIterator[str]:
    """Proxies close a connection that stays silent."""
    while True:
        coming = asyncio.ensure_future(anext(frames, None))
        try:
            while not (await asyncio.wait([coming], timeout=KEEP_ALIVE_SECONDS))[0]:
                yield ": waiting\n\n"
        finally:
            coming.cancel()
        if (text := coming.result()) is None:
            return
        yield text
