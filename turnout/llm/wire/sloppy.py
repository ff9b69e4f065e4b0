"""Brings a chat completion into OpenAI's exact form, from which many compatible servers stray."""

import json
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from pydantic_ai.exceptions import ModelAPIError

from turnout.core.errors import Unavailable
from turnout.llm.text_calls import new_id

_SSE = "text/event-stream"
_GAVE_UP = ("error", "aborted", "insufficient_system_resource")
_FINISH_REASONS = ("stop", "length", "tool_calls", "content_filter")
_HEAD = {"id": "", "created": 0, "model": ""}


async def mend_reply(response: httpx2.Response) -> None:
    """A response hook for httpx2."""
    request = response.request
    if response.status_code != 200 or not request.url.path.endswith("/chat/completions"):
        return
    source = httpx2.Response(200, headers=response.headers.copy(), stream=response.stream, request=request)
    response.headers.pop("Content-Length", None)
    if _SSE in source.headers.get("Content-Type", ""):
        response.stream = _MendedStream(source)
        return
    whole = _mended_whole(await source.aread())
    if json.loads(request.content).get("stream"):  # the server ignored that
        choice = whole["choices"][0]
        choice["delta"] = choice.pop("message")
        body, kind = _event(whole | {"object": "chat.completion.chunk"}), _SSE
    else:
        body, kind = json.dumps(whole).encode(), "application/json"
    response.headers["Content-Type"] = kind
    response.stream = httpx2.ByteStream(body)


class _MendedStream(httpx2.AsyncByteStream):
    def __init__(self, source: httpx2.Response) -> None:
        self._source = source

    async def __aiter__(self) -> AsyncIterator[bytes]:
        mender, last = _Mender(), None
        async for event in httpx2.EventSource(self._source, max_event_size=None):
            if event.data.startswith("[DONE]"):
                if not mender.is_finished and last:
                    yield _event(last | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
                return
            if event.data.strip():
                try:
                    chunk = mender.mend(json.loads(event.data), "delta")
                except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
                    raise Unavailable("The model server broke off or garbled its reply.") from None
                last = chunk | {"usage": None}
                yield _event(chunk)
        if not mender.is_finished:
            raise Unavailable("The model server broke off its reply.")

    async def aclose(self) -> None:
        await self._source.aclose()


def _mended_whole(body: bytes) -> dict[str, Any]:
    try:
        whole = _Mender().mend(json.loads(body), "message")
        choice = whole["choices"][0]
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        raise Unavailable(
            "The model server answered, but not with a chat completion. "
            "Check the base URL, which usually ends in /v1."
        ) from None
    choice["finish_reason"] = choice["finish_reason"] or "stop"
    choice["message"]["role"] = "assistant"
    return whole


class _Mender:
    """For the chunks of one stream, or for a whole reply."""

    def __init__(self) -> None:
        self.is_finished = False
        self._calls: list[dict[str, Any]] = []  # the first piece of each
        self._latest: dict[int | None, dict[str, Any]] = {}  # by the server's own index

    def mend(self, reply: dict[str, Any], key: str) -> dict[str, Any]:
        if error := reply.get("error"):
            if key == "delta":
                return reply  # the SDK raises it
            raise ModelAPIError("", "The reply was an error.", body=error)
        reply |= {name: reply.get(name) or blank for name, blank in _HEAD.items()}
        reply["object"] = "chat.completion.chunk" if key == "delta" else "chat.completion"
        reply["choices"] = [self._choice(choice, key) for choice in (reply.get("choices") or [])[:1]]
        if usage := reply.get("usage"):
            read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
            # Gemini and xAI charge for thinking, but count it only in the total.
            written = max(written, (usage.get("total_tokens") or 0) - read if read else 0)
            usage |= {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        reply["usage"] = usage or None
        return reply

    def _choice(self, choice: dict[str, Any], key: str) -> dict[str, Any]:
        if (reason := choice.get("finish_reason")) in _GAVE_UP:
            raise Unavailable(f"The model server broke off its reply ({reason}).")
        self.is_finished |= bool(reason)
        said = choice.get(key) or choice.pop("message", None) or {}
        if not isinstance(said.get("content"), str | list | None):
            raise TypeError
        if said.get("refusal"):
            said["content"] = said.get("content") or said.pop("refusal")
        if pieces := said.get("tool_calls"):
            said["tool_calls"] = [self._piece(each, is_whole=key == "message") for each in pieces]
        reason = reason if reason in _FINISH_REASONS else "stop" if reason else None
        return choice | {"index": 0, key: said, "finish_reason": reason}

    def _piece(self, piece: dict[str, Any], *, is_whole: bool) -> dict[str, Any]:
        """A call's pieces should share an index. Gemini gives all one, or none; others repeat names."""
        function, index = piece.get("function") or {}, piece.get("index")
        name, given = function.get("name") or "", function.get("arguments") or ""
        arguments = given if isinstance(given, str) else json.dumps(given)
        call = self._latest.get(index)
        if call and not is_whole:
            is_another = index is None or piece.get("id") not in (None, "", call["id"])
            if not (name and call["function"]["name"] and is_another):
                named, call["function"]["name"] = call["function"]["name"], call["function"]["name"] or name
                rest = {"name": None if named else name, "arguments": arguments}
                return piece | {"index": call["index"], "id": None, "function": rest}
        call = self._latest[index] = piece | {
            "index": len(self._calls),
            "id": piece.get("id") or new_id(),
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        self._calls.append(call)
        return call


def _event(chunk: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(chunk)}\n\n".encode()
