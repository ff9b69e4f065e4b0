"""Calls to a live service that set the scene and clear it, apart from the clients that are being tested."""

import asyncio

import httpx2

from turnout.core.errors import NotFound, Refused, Unavailable
from turnout.core.outside.http import retry_after

TRIES = 3


class Rest:
    def __init__(self, url, authorization, *, pause=0):
        """`pause` is the seconds to wait before each write."""
        self._url, self._authorization, self._pause = url, authorization, pause

    async def call(self, method, path, /, **body):
        response = await self._send(method, path, body)
        return response.json() if response.content else None

    async def listed(self, path):
        """Every page. `path` has a query."""
        items, page = [], 1
        while True:
            response = await self._send("GET", f"{path}&per_page=100&limit=50&page={page}")
            items += response.json() or []
            if "next" not in response.links:
                return items
            page += 1

    async def _send(self, method, path, body=None):
        await asyncio.sleep(self._pause * (method != "GET"))
        asked = {"headers": {"Authorization": self._authorization}, "json": body or None}
        async with httpx2.AsyncClient(timeout=60) as http:
            for tries_left in reversed(range(TRIES)):
                try:
                    response = await http.request(method, self._url + path, **asked)
                except httpx2.HTTPError as error:
                    raise Unavailable(f"{method} {path} got no answer: {error!r}") from None
                wait = response.status_code in (403, 429) and retry_after(response.headers)
                if not (wait and tries_left):
                    break
                await asyncio.sleep(wait)
        if response.is_success:
            return response
        error = NotFound if response.status_code in (404, 410) else Refused
        raise error(f"{method} {path} was answered {response.status_code}: {response.text[:300]}")
