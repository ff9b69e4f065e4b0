from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnout.core.storable import whole_json_bytes


class WholeCharacters:
    """Replaces unpaired surrogates (half an emoji) in a JSON body before the route's model would refuse it.

    A webhook has no such model, and its signature needs the body as it was sent.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_mended() -> Message:
            has_model = getattr(scope.get("route"), "body_field", None)
            if not (has_model and "json" in Headers(scope=scope).get("Content-Type", "")):
                return await receive()
            body = bytearray()
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                if not message.get("more_body"):
                    return {**message, "body": whole_json_bytes(bytes(body))}
            return message

        await self._app(scope, receive_mended, send)
