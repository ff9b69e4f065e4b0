"""Events over a WebSocket that we open, so that Turnout needs no public address."""

import asyncio
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from turnout.core.errors import Unavailable
from turnout.core.loose_json import as_object
from turnout.core.roles.channel import Receive
from turnout.integrations.slack import events
from turnout.integrations.slack.client import SlackClient

WATCH_SECONDS = 0.25


async def address(client: SlackClient, app_token: str) -> str:
    """It serves for one connection."""
    url: str = (await client.apps_connections_open(app_token=app_token))["url"]
    await client.http.check_address(url)
    return url


class _Socket(SocketModeClient):
    """The SDK renews the connection when Slack asks it to. After a loss it would retry a spent address."""

    def __init__(self, client: SlackClient, app_token: str) -> None:
        super().__init__(app_token, auto_reconnect_enabled=False)
        self._client = client

    async def issue_new_wss_url(self) -> str:
        url = await address(self._client, self.app_token)
        # The SDK takes HTTPS_PROXY for every address, and never reads NO_PROXY.
        scheme = "https" if url.startswith("wss:") else "http"
        self.proxy = None if proxy_bypass(urlsplit(url).netloc) else getproxies().get(scheme)
        return url


async def listen(client: SlackClient, app_token: str, receive: Receive) -> None:
    async def take(socket: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        if event := events.read(as_object(request.payload)):
            await receive(event)
        await socket.send_socket_mode_response(SocketModeResponse(request.envelope_id))

    socket = _Socket(client, app_token)
    socket.socket_mode_request_listeners.append(take)
    try:
        await asyncio.wait_for(socket.connect_to_new_endpoint(), client.http.timeout)
        while True:
            async with asyncio.timeout(client.http.timeout), socket.connect_operation_lock:
                if not await socket.is_connected():
                    return
            await asyncio.sleep(WATCH_SECONDS)
    except TimeoutError:
        raise Unavailable(f"Slack's socket did not open within {client.http.timeout:g} s.") from None
    finally:
        await socket.close()  # type: ignore[no-untyped-call]
