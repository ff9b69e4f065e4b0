"""The HTTP client for outside services. `blocking.py` adapts blocking libraries to it."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import certifi
import httpx2
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from turnout.core.addresses import require_public
from turnout.core.errors import Refused, TooLarge, Unavailable
from turnout.core.outside.breaker import Breaker
from turnout.core.outside.reply_size import SizeLimit
from turnout.core.outside.whole_characters import whole_characters
from turnout.core.roles.tracker import Download

MAX_REPLY_MB = 32
MAX_REDIRECTS = 3


@dataclass(frozen=True)
class Http:
    """`action` completes "asked to ..." in errors, which name neither the address nor a header."""

    server: str  # its name, for messages
    timeout: float
    allow_private: bool
    breaker: Breaker | None = None

    async def request(self, method: str, url: str, action: str, **options: Any) -> httpx2.Response:
        """Takes httpx2's options. A 408, a 429 and a 5xx raise `Unavailable`."""
        async with self.client(url, action) as http:
            response = await http.request(method, url, **options)
            self.raise_if_passing(response, action)
            return response

    @asynccontextmanager
    async def client(self, url: str, action: str) -> AsyncIterator[httpx2.AsyncClient]:
        """For one call to `url`. Check the reply inside the block, so that the breaker counts a failure."""
        async with self.turn(), self.deadline(action), httpx2.AsyncClient(**self.client_options()) as http:
            await self.check_address(url)
            yield http

    def client_options(self) -> dict[str, Any]:
        """For a library that makes its own httpx2 client. Use that inside `deadline`."""
        limit = SizeLimit(self.server, MAX_REPLY_MB)
        return {
            "timeout": None,
            "verify": authorities(),
            "event_hooks": {"response": [limit, whole_characters]},
        }

    def turn(self) -> AbstractAsyncContextManager[None]:
        return self.breaker.call() if self.breaker else nullcontext()

    async def check_address(self, url: str) -> None:
        if not self.allow_private:
            await asyncio.to_thread(require_public, url)

    @asynccontextmanager
    async def deadline(self, action: str) -> AsyncIterator[None]:
        """Covers the whole block, so that a server which sends a byte now and then cannot put it off."""
        try:
            async with asyncio.timeout(self.timeout):
                yield
        except TimeoutError:
            raise Unavailable(
                f"{self.server} did not answer within {self.timeout:g} s, asked to {action}."
            ) from None
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
            raise Refused(f"{self.server} gave an address that cannot be fetched.") from None
        except httpx2.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                remedy = "Name its authority in SSL_CERT_FILE and GIT_SSL_CAINFO."
                raise Refused(f"{self.server}'s certificate is not trusted. {remedy}") from None
            raise Unavailable(
                f"{self.server} could not be reached, or dropped the connection, asked to {action}."
            ) from None

    def raise_if_passing(self, response: httpx2.Response, action: str) -> None:
        if response.status_code in (408, 429) or response.is_server_error:
            raise Unavailable(
                f"{self.server} answered {response.status_code}, asked to {action}.",
                retry_after=retry_after(response.headers),
            )

    async def download(
        self, url: str, *, max_bytes: int, headers: Mapping[str, str] | None = None
    ) -> Download:
        """Follows the server to its file store, which never gets `headers`."""
        action = "send an attachment"
        for _ in range(MAX_REDIRECTS + 1):
            async with self.client(url, action) as http, http.stream("GET", url, headers=headers) as response:
                self.raise_if_passing(response, action)
                if response.is_success:
                    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip()
                    return Download(await _body(response, max_bytes), media_type)
                onward = response.next_request
                # A redirect within the site leads to its sign-in page.
                if not onward or onward.url.netloc == response.url.netloc:
                    break
                url, headers = str(onward.url), None
        raise Refused(f"{self.server} does not give it to Turnout: it answered {response.status_code}")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The header's seconds, or those until its date."""
    with suppress(InvalidHeader, ValueError, OverflowError):
        return Retry().parse_retry_after(headers.get("Retry-After", ""))
    return None


async def _body(response: httpx2.Response, max_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > max_bytes:
            raise TooLarge(f"over {max_bytes:,} bytes")
    return bytes(content)


@cache
def authorities() -> ssl.SSLContext:
    """Loading them takes longer than most calls."""
    context = httpx2.create_ssl_context()
    # SSL_CERT_FILE would replace the public ones. The other two are what users of `requests` set.
    for bundle in filter(None, [certifi.where(), *map(os.getenv, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))]):
        context.load_verify_locations(**{"capath" if Path(bundle).is_dir() else "cafile": bundle})
    return context
