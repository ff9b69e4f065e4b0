"""Fetches a CI job's log, in bounded memory however long it is."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Mapping

import structlog

from turnout.core.errors import Forbidden, Refused
from turnout.core.outside.http import MAX_REDIRECTS, Http
from turnout.core.text_files import log_to_text

END_BYTES = 4_000_000
EARLIER_BYTES = 200_000  # of the lines before the end that speak of a failure

_BLOCK_BYTES = 64 * 1024
_LONGEST_LINE = 1000
_TROUBLE = (b"error", b"fail", b"traceback", b"panic")

log = structlog.get_logger(__name__)


async def fetch_log(http: Http, url: str, headers: Mapping[str, str] | None = None) -> str:
    """Empty if it is gone, or may not be fetched. No redirect's target gets `headers`."""
    action = "send a log"
    try:
        for _ in range(MAX_REDIRECTS + 1):
            async with http.client(url, action) as client:
                client.event_hooks = {}  # the limit on a reply's size would keep us from the log's end
                async with client.stream("GET", url, headers=headers) as response:
                    http.raise_if_passing(response, action)
                    if response.is_success:
                        return await _what_matters(response.aiter_bytes(_BLOCK_BYTES))
                    if not response.next_request:
                        break
                    url, headers = str(response.next_request.url), None
    except (Forbidden, Refused) as refusal:
        log.warning("A check's log was not fetched", reason=str(refusal))
    return ""


async def _what_matters(blocks: AsyncIterator[bytes]) -> str:
    end: deque[bytes] = deque()
    earlier, broken_line, is_cut = bytearray(), b"", False
    async for block in blocks:
        end.append(block)
        if len(end) * _BLOCK_BYTES > END_BYTES:
            is_cut = True
            lines, _, rest = (broken_line + end.popleft()).rpartition(b"\n")
            broken_line = rest[:_LONGEST_LINE]
            if len(earlier) < EARLIER_BYTES and _is_trouble(lines):
                earlier += b"".join(e[:_LONGEST_LINE] + b"\n" for e in lines.split(b"\n") if _is_trouble(e))
    gap = b"[Up to here, only the lines about failures were kept.]\n" if is_cut else b""
    return await asyncio.to_thread(log_to_text, b"".join([earlier, gap, broken_line, *end]))


def _is_trouble(text: bytes) -> bool:
    lowered = text.lower()
    return any(word in lowered for word in _TROUBLE)
