"""Our own calls to a server that a workspace names."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache

import httpx2

from turnout.core.addresses import require_public
from turnout.core.errors import Refused, TooLarge, Unavailable
from turnout.core.reply_size import SizeLimit
from turnout.core.roles.tracker import Download

MAX_REPLY_MB = 32
MAX_REDIRECTS = 3


@dataclass(frozen=True)
class Http:
    server: str  # its name, for messages
    timeout: float
    allow_private: bool

    @asynccontextmanager
    async def client(self, url: str, action: str) -> AsyncIterator[httpx2.AsyncClient]:
        """For one call to `url`. It follows no redirect, and the timeout covers the whole reply."""
        if not self.allow_private:
            await asyncio.to_thread(require_public, url)
        limit = SizeLimit(self.server, MAX_REPLY_MB)
        try:
            async with (
                asyncio.timeout(self.timeout),
                httpx2.AsyncClient(
                    timeout=None, verify=_authorities(), event_hooks={"response": [limit]}
                ) as http,
            ):
                yield http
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
            raise Unavailable(f"The connection to {self.server} failed while trying to {action}.") from None

    def raise_if_passing(self, response: httpx2.Response, action: str) -> None:
        if response.status_code in (408, 429) or response.is_server_error:
            wait = response.headers.get("Retry-After", "")
            raise Unavailable(
                f"{self.server} answered {response.status_code}, asked to {action}.",
                retry_after=float(wait) if wait.isdecimal() else None,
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


async def _body(response: httpx2.Response, max_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > max_bytes:
            raise TooLarge(f"over {max_bytes:,} bytes")
    return bytes(content)


@cache
def _authorities() -> ssl.SSLContext:
    """Loading them takes longer than most calls."""
    return httpx2.create_ssl_context()
