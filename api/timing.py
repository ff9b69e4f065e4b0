import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnout.core import metrics


class Timed:
    """Times each call until its reply begins. Labels come from our routes, so callers cannot add any."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
                route = getattr(scope.get("route"), "path", "unknown")
                metrics.HTTP_SECONDS.labels(method, route, message["status"]).observe(
                    time.perf_counter() - began
                )
            await send(message)

        await self._app(scope, receive, timed_send)
