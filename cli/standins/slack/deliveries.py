"""What Slack sends when somebody writes or presses a button, and its two ways of sending it."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlencode

from aiohttp import web
from slack_sdk.signature import SignatureVerifier

from cli.standins.slack.records import BOT_USER, TEAM, Json, Message
from cli.standins.slack.server import SlackStandIn


def events_of(message: Message, /, **changes: object) -> list[Json]:
    """A mention in a channel arrives in two forms."""
    is_direct = message.channel.startswith("D")
    event = message.as_json() | {"channel": message.channel, "team": TEAM} | changes
    forms = [event | {"channel_type": "im" if is_direct else "channel"}]
    if f"<@{BOT_USER}>" in message.text and not is_direct:
        forms.append(event | {"type": "app_mention"})
    installed = [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}]
    return [
        {
            "type": "event_callback",
            "event_id": secrets.token_hex(5),
            "event": form,
            "authorizations": installed,
        }
        for form in forms
    ]


def press(user: str, message: Message, action: Json) -> Json:
    container = {"channel_id": message.channel, "message_ts": message.ts, "thread_ts": message.thread_ts}
    return {
        "type": "block_actions",
        "user": {"id": user},
        "team": None,
        "container": container,
        "actions": [action],
    }


def signed(payload: Json, secret: str, *, age: int = 0) -> tuple[bytes, dict[str, str]]:
    """The body and headers of a call to the Events API's address."""
    body, kind = json.dumps(payload, ensure_ascii=False), "application/json"
    if payload.get("type") == "block_actions":
        body, kind = urlencode({"payload": body}), "application/x-www-form-urlencoded"
    timestamp = str(int(time.time()) - age)
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body) or ""
    headers = {"Content-Type": kind, "X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": signature}
    return body.encode(), headers


class Sockets:
    """Socket Mode's end. An address opens one connection only."""

    def __init__(self) -> None:
        self.open: list[web.WebSocketResponse] = []
        self._tickets: set[str] = set()
        self._acknowledged: dict[str, asyncio.Event] = {}

    def ticket(self) -> str:
        self._tickets.add(ticket := secrets.token_hex(8))
        return ticket

    async def connected(self) -> web.WebSocketResponse:
        while not self.open:
            await asyncio.sleep(0.02)
        return self.open[-1]

    async def send(self, payload: Json) -> None:
        """Returns once it is acknowledged."""
        id, kind = secrets.token_hex(8), "interactive" if "actions" in payload else "events_api"
        self._acknowledged[id] = asyncio.Event()
        await (await self.connected()).send_json({"type": kind, "envelope_id": id, "payload": payload})
        await self._acknowledged[id].wait()

    async def serve(self, request: web.Request) -> web.StreamResponse:
        if request.query["ticket"] not in self._tickets:
            return web.Response(status=401)
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.open.append(socket)
        try:
            async for message in socket:
                self._acknowledged[message.json()["envelope_id"]].set()
        finally:
            self.open.remove(socket)
        return socket


@asynccontextmanager
async def socket_mode(slack: SlackStandIn) -> AsyncIterator[Sockets]:
    sockets, app = Sockets(), web.Application()
    app.router.add_get("/link", sockets.serve)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        port = runner.addresses[0][1]
        slack.socket_address = lambda: f"ws://127.0.0.1:{port}/link?ticket={sockets.ticket()}"
        yield sockets
    finally:
        for socket in list(sockets.open):
            await socket.close()
        await runner.cleanup()
