import asyncio
import json
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnout.core.errors import Unauthenticated, Unavailable
from turnout.workspaces.auth import Admission, Authenticator

CHECK_SECONDS = 1


class StreamGuard:
    """Ends any event stream whose key, session or person has lost access, in whichever process that was."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._authenticator = authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watch: asyncio.Task[str] | None = None
        is_complete = False

        async def watched_send(message: Message) -> None:
            nonlocal watch, is_complete
            if message["type"] != "http.response.start":
                is_complete = not message.get("more_body")
            elif Headers(scope=message).get("Content-Type", "").startswith("text/event-stream"):
                watch = asyncio.create_task(self._until_refused(scope["state"]["admission"], end))
            await send(message)

        try:
            async with asyncio.timeout(None) as end:
                await self._app(scope, receive, watched_send)
        except TimeoutError:
            if not (watch and end.expired()):
                raise
            if not is_complete:
                # In the shape that OpenAI's clients raise.
                error = json.dumps({"error": {"message": await watch, "type": "authentication_error"}})
                await send(
                    {"type": "http.response.body", "body": f"event: error\ndata: {error}\n\n".encode()}
                )
        finally:
            if watch:
                watch.cancel()

    async def _until_refused(self, admission: Admission, end: asyncio.Timeout) -> str:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                with suppress(Unavailable):  # nobody can revoke anything while the database is down
                    await self._authenticator.confirm(admission)
            except Unauthenticated as refusal:
                end.reschedule(0)
                return str(refusal)
