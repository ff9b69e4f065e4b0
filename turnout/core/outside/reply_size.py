"""Keeps a server that a workspace names from filling a worker's memory."""

from collections.abc import AsyncIterator
from contextlib import aclosing

import httpx2

from turnout.core.errors import Unavailable


class SizeLimit:
    """A response hook for httpx2. It counts each body's bytes after decompression."""

    def __init__(self, server: str, megabytes: int) -> None:
        self._too_large = f"{server} sent a reply of over {megabytes} MB."
        self._max_bytes = megabytes * 1_000_000
        self.failure: Unavailable | None = None  # for a caller whose library swallows it

    async def __call__(self, response: httpx2.Response) -> None:
        source = httpx2.Response(
            response.status_code, headers=response.headers.copy(), stream=response.stream
        )
        response.headers.pop("Content-Encoding", None)
        response.stream = _CountedBody(source, self)

    def check(self, size: int) -> None:
        if size > self._max_bytes:
            # Not TooLarge: the request may have taken effect, and callers treat only Unavailable so.
            self.failure = Unavailable(self._too_large)
            raise self.failure


class _CountedBody(httpx2.AsyncByteStream):
    def __init__(self, source: httpx2.Response, limit: SizeLimit) -> None:
        self._source = source
        self._limit = limit

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(self._source.aiter_bytes()) as chunks:
            async for chunk in chunks:
                size += len(chunk)
                self._limit.check(size)
                yield chunk

    async def aclose(self) -> None:
        await self._source.aclose()
