from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FORM_BYTES = 2**16  # room for the form around a file


class BodyLimit:
    """Refuses a large body by its declared length, or as soon as too much of it has come."""

    def __init__(self, app: ASGIApp, max_bytes: int, uploads: dict[str, int]) -> None:
        self._app = app
        self._max_bytes = max_bytes
        self._uploads = uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, named = self._max_bytes, f"{self._max_bytes:,} bytes"
        if file_bytes := self._uploads.get(scope["path"]):
            limit, named = file_bytes + _FORM_BYTES, f"{file_bytes >> 20} MiB for a file"
        declared, received = int(Headers(scope=scope).get("content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise HTTPException(413, f"The body is over the limit of {named}.")

        return await self._app(scope, receive_within_limit, send)
