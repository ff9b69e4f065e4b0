"""The HTTP client under every SDK: it sends one credential, to one place, and reads a bounded reply."""

from collections.abc import Callable
from typing import Any

import httpx2

from turnout.core.errors import Refused
from turnout.core.outside.http import authorities
from turnout.core.outside.reply_size import SizeLimit
from turnout.llm.vendors import Endpoint
from turnout.llm.wire.sloppy import mend_reply

MAX_REPLY_MEGABYTES = 24  # a stream wraps each token in some 300 bytes

_KEY_HEADERS = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}
_PLAIN_HEADERS = (
    "host",
    "accept",
    "content-",
    "connection",
    "anthropic-version",
    "anthropic-beta",
    "x-stainless-",
)


class _ReplyLimit(SizeLimit):
    def check(self, size: int) -> None:
        if size > MAX_REPLY_MEGABYTES * 1_000_000:
            raise Refused(f"The model server sent a reply of over {MAX_REPLY_MEGABYTES} MB.")


def http_client(endpoint: Endpoint, idle_seconds: float) -> httpx2.AsyncClient:
    async def set_headers(request: httpx2.Request) -> None:
        """SDKs add keys, organisations and headers from the operator's environment. None of those is sent."""
        for name in [name for name in request.headers if not name.startswith(_PLAIN_HEADERS)]:
            del request.headers[name]
        request.headers["User-Agent"] = "turnout"
        if endpoint.api_key and endpoint.vendor in _KEY_HEADERS:
            request.headers[_KEY_HEADERS[endpoint.vendor]] = endpoint.api_key
        elif endpoint.api_key:
            request.headers["Authorization"] = f"Bearer {endpoint.api_key}"

    async def refuse_redirect(response: httpx2.Response) -> None:
        if 300 <= response.status_code < 400:
            raise Refused("The model server redirects elsewhere. Set the base URL to the final address.")

    hooks: dict[str, list[Callable[..., Any]]] = {
        "request": [] if endpoint.aws_region else [set_headers],  # a signature covers the headers
        "response": [refuse_redirect, _ReplyLimit("The model server", MAX_REPLY_MEGABYTES), mend_reply],
    }
    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(idle_seconds, connect=min(idle_seconds, 20), pool=None),
        limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
        event_hooks=hooks,
        verify=authorities(),
    )
