"""What one process keeps of GitHub between clients, so that asking again spends none of the rate limit.

Each key starts with a digest of the credentials: nothing is shared between different ones.
"""

import json
import threading
import zlib
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

from cachetools import Cache, LRUCache, TTLCache
from github.Requester import Requester

from turnout.integrations.forge.api import Answer, Query

ANSWERS_MB = 32  # compressed. A pull request takes some kilobytes
FACT_SECONDS = 600

Value = TypeVar("Value")


class Memory(Generic[Value]):
    """A cache that threads can share."""

    def __init__(self, cache: "Cache[Hashable, Value]") -> None:
        self._cache = cache
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            return self._cache.get(key)

    def keep(self, key: Hashable, value: Value) -> None:
        with self._lock:
            if self._cache.getsizeof(value) <= self._cache.maxsize:
                self._cache[key] = value

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._cache.pop(key, None)


TOKENS: Memory[tuple[str, float]] = Memory(TTLCache(10_000, 3600))  # an App's, each with its expiry
LOGINS: Memory[str] = Memory(TTLCache(10_000, FACT_SECONDS))
REFUSALS: Memory[bool] = Memory(TTLCache(10_000, FACT_SECONDS))  # a 403 has no ETag, and always counts
_ANSWERS: Memory[tuple[str, bytes]] = Memory(
    LRUCache(ANSWERS_MB * 1_000_000, getsizeof=lambda kept: len(kept[1]) + 1000)
)


def get_if_changed(requester: Requester, identity: str, url: str, query: Query) -> Answer:
    """GitHub is always asked, so the answer is never stale. Its 304 is free."""
    key = (identity, url, *sorted(query.items()))
    kept = _ANSWERS.get(key)
    condition = {"If-None-Match": kept[0]} if kept else None
    status, headers, text = requester.requestJson("GET", url, dict(query), condition)
    if kept and status == 304:
        body, has_more = json.loads(zlib.decompress(kept[1]))
        # A full last page stays the same when another starts after it.
        return Answer(body, has_more or (isinstance(body, list) and len(body) == query.get("per_page")))
    body = _json_of(text)
    if status >= 400:
        raise requester.createException(status, headers, body)
    answer = Answer.of(body, headers)
    if etag := headers.get("etag"):
        _ANSWERS.keep(key, (etag, zlib.compress(json.dumps([body, answer.has_more]).encode())))
    return answer


def _json_of(text: str) -> Any:
    """As PyGithub reads it: JSON that breaks off raises, and a web page is no JSON."""
    is_json = text.lstrip().startswith(("{", "["))
    return json.loads(text) if is_json else {}
