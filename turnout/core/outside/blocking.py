"""Runs a library that is built on `requests`, such as `jira` or PyGithub, within the limits of `Http`.

The library runs in a thread of its own, so it takes none that others need. Its requests are made on the event
loop, where a deadline or a cancellation ends them. The thread then ends too, and sends nothing more.
"""

import asyncio
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from contextvars import ContextVar, copy_context
from dataclasses import replace
from typing import Any, TypeVar

import httpx2
import requests
from requests.adapters import BaseAdapter
from requests.structures import CaseInsensitiveDict

from turnout.core.errors import TurnoutError, Unavailable
from turnout.core.outside.http import MAX_REPLY_MB, Http

# A call may take many requests, as for the pages of a search. It gets this many times the limits of one.
TIMEOUTS_PER_CALL = 15
REPLIES_PER_CALL = 4

Result = TypeVar("Result")

_CALL: ContextVar["_Call"] = ContextVar("call")


async def run_blocking(
    http: Http, action: str, work: Callable[[], Result], *, stream_bytes: int | None = None
) -> Result:
    """`work` must mount an `Adapter` on its session. A streamed reply is cut off once past `stream_bytes`."""
    async with (
        http.turn(),
        replace(http, timeout=http.timeout * TIMEOUTS_PER_CALL).deadline(action),
        aclosing(_Call(http, action, stream_bytes)) as call,
    ):
        context, thread = copy_context(), ThreadPoolExecutor(1, "outside-call")
        context.run(_CALL.set, call)
        try:
            return await asyncio.wrap_future(thread.submit(context.run, work))
        finally:
            thread.shutdown(wait=False)


class Adapter(BaseAdapter):
    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        call = _CALL.get()
        reply, body = asyncio.run_coroutine_threadsafe(
            call.fetch(request, is_stream=options["stream"]), call.loop
        ).result()
        response = requests.Response()
        response.status_code, response.reason, response.raw = reply.status_code, reply.reason_phrase, body
        response.headers = CaseInsensitiveDict(reply.headers)
        response.encoding = requests.utils.get_encoding_from_headers(response.headers)
        response.url, response.request = str(request.url), request
        return response

    def close(self) -> None:
        """The call closes its connections."""


class _Call:
    def __init__(self, http: Http, action: str, stream_bytes: int | None) -> None:
        self.loop = asyncio.get_running_loop()
        self._http = http
        self._action = action
        self._stream_bytes = stream_bytes
        self._client = httpx2.AsyncClient(**http.client_options())
        self._fetching: asyncio.Task[Any] | None = None
        self._bytes_left = REPLIES_PER_CALL * MAX_REPLY_MB * 1_000_000
        self._is_over = False

    async def fetch(
        self, request: requests.PreparedRequest, *, is_stream: bool
    ) -> tuple[httpx2.Response, io.BytesIO]:
        if self._is_over:
            raise TurnoutError("Nobody waits for this call any more.")
        self._fetching, url, body = asyncio.current_task(), str(request.url), io.BytesIO()
        async with self._http.deadline(self._action):
            await self._http.check_address(url)
            content: Any = request.body
            sent = httpx2.Request(str(request.method), url, headers=dict(request.headers), content=content)
            async with aclosing(await self._client.send(sent, stream=True)) as reply:
                if not reply.has_redirect_location:
                    await self._read(reply, body, self._stream_bytes if is_stream else None)
        body.seek(0)
        return reply, body

    async def _read(self, reply: httpx2.Response, body: io.BytesIO, enough: int | None) -> None:
        async for chunk in reply.aiter_bytes():
            self._bytes_left -= body.write(chunk)
            if self._bytes_left < 0:
                raise Unavailable(
                    f"{self._http.server} sent over {REPLIES_PER_CALL * MAX_REPLY_MB} MB, "
                    f"asked to {self._action}."
                )
            if enough is not None and body.tell() > enough:
                return

    async def aclose(self) -> None:
        self._is_over = True
        if self._fetching and self._fetching.cancel():
            await asyncio.wait([self._fetching])
        await self._client.aclose()
