"""Any OpenAI-compatible chat model."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, Literal

import httpx2
import openai
from pydantic import BaseModel, ValidationError

from turnout.core.addresses import require_public
from turnout.core.errors import Invalid, Refused, TurnoutError, Unavailable
from turnout.core.reply_size import SizeLimit
from turnout.llm.errors import PromptTooLong
from turnout.llm.messages import Completion, Message, ToolCall, ToolSpec
from turnout.llm.pieces import CallPiece, Piece, Usage

CHARACTERS_PER_TOKEN = 4
MAX_REPLY_MEGABYTES = 64  # a stream wraps each token in some 300 bytes
_JSON_MODES = ("json_schema", "json_object", "plain")
_GAVE_UP = ("error", "aborted", "insufficient_system_resource")
_CAP_REACHED = "max_tokens or model output limit was reached"
_NO_QUOTA = re.compile(r"insufficient_quota|credit balance")
_WRONG_KEY = re.compile(r"invalid_api_key|api key not valid|valid api key")
_UNKNOWN_MODEL = re.compile(r"model_not_found|model not exist|invalid model|not a valid model")
_NO_TOOLS = re.compile(
    r"not support (tool|function)|(tools|tool use|calling)\W* (is |are )?not supported"
    r"|tool[ -]choice|--jinja",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long|input token count")


class _BadRequest(Refused):
    """Refused for no cause that we know, which may be the JSON mode: servers share no code for that."""


class _OpenAI(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The library's own would add the organisation, project and headers of the OPENAI_* variables.
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "turnout"}


class ModelClient:
    """Costly to make, so keep it. `timeout` bounds a whole call, streamed or not."""

    def __init__(
        self,
        *,
        base_url: str,
        api_key: str | None,
        timeout: float,
        max_tokens_field: Literal["max_completion_tokens", "max_tokens"],
        allow_private: bool,
    ) -> None:
        self._base_url = base_url.strip()
        _require_web_address(self._base_url)
        self._api_key = (api_key or "").strip()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise Invalid("The model's API key holds a character that no key has. Copy it again.")
        self._timeout = timeout
        self._max_tokens_field = max_tokens_field
        self._allow_private = allow_private
        self._json_modes: dict[tuple[str, type[BaseModel]], int] = {}
        self._without_tools: set[str] = set()
        self._openai = _OpenAI(
            base_url=self._base_url,
            api_key=self._api_key or "unused",  # None would mean OPENAI_API_KEY
            admin_api_key="",
            timeout=timeout,
            max_retries=0,
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False,
                event_hooks={"response": [SizeLimit("The model server", MAX_REPLY_MEGABYTES)]},
            ),
        )

    async def complete(
        self,
        model: str,
        messages: Sequence[Message],
        *,
        max_tokens: int,
        schema: type[BaseModel] | None = None,
        tools: Sequence[ToolSpec] = (),
        on_token: Callable[[str], Awaitable[None]] | None = None,
    ) -> Completion:
        """`schema` only asks for JSON: bill the reply, then give its text to `parse_reply`.

        `tools` are only offered: a server may ignore them, and one that refuses them is asked without.
        """
        request: dict[str, Any] = {
            "model": model,
            "messages": [_on_the_wire(message) for message in messages],
            self._max_tokens_field: max_tokens,
        }
        if on_token:
            request |= {"stream": True, "stream_options": {"include_usage": True}}
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                if not self._allow_private:
                    await asyncio.to_thread(require_public, self._base_url)
                if schema:
                    return await self._ask_for_json(request, schema, on_token)
                if tools and model not in self._without_tools:
                    return await self._ask_with_tools(request, tools, on_token)
                return await self._ask(request, on_token)
        except TimeoutError:
            if deadline.expired():
                raise self._too_slow() from None
            raise

    async def close(self) -> None:
        await self._openai.close()

    async def _ask_with_tools(
        self,
        request: dict[str, Any],
        tools: Sequence[ToolSpec],
        on_token: Callable[[str], Awaitable[None]] | None,
    ) -> Completion:
        offered = [{"type": "function", "function": tool.model_dump()} for tool in tools]
        try:
            return await self._ask(request | {"tools": offered}, on_token)
        except _BadRequest as refusal:
            if "reasoning_content" in str(refusal):
                return await self._ask(_with_blank_thinking(request) | {"tools": offered}, on_token)
            completion = await self._ask(request, on_token)
            if _NO_TOOLS.search(str(refusal)):  # else one tool's schema may be at fault, and others work
                self._without_tools.add(request["model"])
            return completion

    async def _ask_for_json(
        self,
        request: dict[str, Any],
        schema: type[BaseModel],
        on_token: Callable[[str], Awaitable[None]] | None,
    ) -> Completion:
        """Try each JSON mode, starting from the one that worked last time."""
        mode = self._json_modes.get((request["model"], schema), 0)
        while True:
            try:
                completion = await self._ask(_in_json_mode(request, schema, _JSON_MODES[mode]), on_token)
            except _BadRequest:
                mode += 1
                if mode == len(_JSON_MODES):
                    raise
            else:
                self._json_modes[request["model"], schema] = mode
                return completion

    async def _ask(
        self, request: dict[str, Any], on_token: Callable[[str], Awaitable[None]] | None
    ) -> Completion:
        parts, usage, truncated = [], Usage(), False
        call_pieces: list[CallPiece] = []
        async with aclosing(self._pieces(request)) as pieces:
            async for piece in pieces:
                if piece.finish_reason in _GAVE_UP:
                    raise Unavailable(f"The model server broke off its reply ({piece.finish_reason}).")
                usage = piece.usage or usage
                truncated |= piece.finish_reason == "length"
                call_pieces += (piece.said.tool_calls or []) if piece.said else []
                if piece.said and (part := piece.said.text):
                    parts.append(part)
                    if on_token:
                        await on_token(part)
        text, calls = "".join(parts), _joined(call_pieces)
        written = text + "".join(call.arguments for call in calls)
        prompt = "".join(message["content"] for message in request["messages"])
        return Completion(
            text=text,
            input_tokens=usage.prompt_tokens or _estimate_tokens(prompt),
            output_tokens=usage.output_tokens
            or (request[self._max_tokens_field] if truncated else _estimate_tokens(written)),
            truncated=truncated,
            tool_calls=calls,
        )

    async def _pieces(self, request: dict[str, Any]) -> AsyncGenerator[Piece]:
        # The library's errors can quote the key, so none is kept as a cause.
        try:
            async with self._openai.chat.completions.with_streaming_response.create(
                **request, extra_headers={} if self._api_key else {"Authorization": openai.omit}
            ) as response:
                if "text/event-stream" not in response.headers.get("Content-Type", ""):
                    yield self._whole(await response.read(), request["model"])
                    return
                finished = False
                async with openai.AsyncStream(
                    cast_to=object, response=response.http_response, client=self._openai
                ) as chunks:
                    async for chunk in chunks:
                        piece = Piece.model_validate(chunk)
                        finished |= bool(piece.finish_reason)
                        yield piece
                if not finished:
                    raise Unavailable("The model server broke off its reply.")
        except openai.APIStatusError as error:
            if error.status_code == 400 and _CAP_REACHED in str(error.body):
                yield Piece.model_validate({"choices": [{"finish_reason": "length"}]})
                return
            wait = error.response.headers.get("Retry-After", "")
            raise self._failure(error.status_code, error.body, request["model"], wait) from None
        except (openai.APITimeoutError, httpx2.TimeoutException):
            raise self._too_slow() from None
        except (openai.APIConnectionError, httpx2.RequestError):
            raise Unavailable("The model server could not be reached, or dropped the connection.") from None
        except openai.APIError as error:
            raise self._failure(200, error.body, request["model"]) from None
        except (ValueError, RecursionError):
            raise Unavailable("The model server broke off or garbled its reply.") from None

    def _whole(self, body: bytes, model: str) -> Piece:
        try:
            piece = Piece.model_validate_json(body)
        except ValidationError:
            piece = Piece()
        if piece.error:
            raise self._failure(200, piece.error, model)
        if piece.said is None:
            raise Unavailable(
                "The model server answered, but not with a chat completion. "
                "Check the base URL, which usually ends in /v1."
            )
        return piece

    def _failure(self, status: int, body: object, model: str, retry_after: str = "") -> TurnoutError:
        """Gateways also report failures inside a reply or stream whose status is 200."""
        clues = str(body).lower()
        detail = str(body.get("message", body) if isinstance(body, dict) else body or "no reason given")
        if self._api_key:
            detail = detail.replace(self._api_key, "[key]")
        detail = " ".join(detail.split())[:300]

        if status == 402 or _NO_QUOTA.search(clues):
            return Refused("The model server says that the account has no quota left. Check its billing.")
        if status in (408, 409, 429) or status >= 500:
            trouble = "is limiting our rate" if status == 429 else "failed"
            wait = float(retry_after) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", retry_after) else None
            return Unavailable(f"The model server {trouble} (HTTP {status}): {detail}", retry_after=wait)
        if status == 401 or _WRONG_KEY.search(clues):
            if not self._api_key:
                return Refused("The model server needs an API key, and none is set.")
            return Refused("The model server refused the API key. It is wrong, expired or revoked.")
        if _UNKNOWN_MODEL.search(clues) or (status == 404 and model.lower() in clues):
            return Refused(f"The model server has no model {model!r}, or this key may not use it.")
        if status == 413 or _TOO_LONG.search(clues):
            return PromptTooLong(f"The prompt is too long for the context window of {model!r}: {detail}")
        if status == 200:
            return Unavailable(f"The model server failed while it answered: {detail}")
        if status < 400:
            return Refused("The model server redirects elsewhere. Set the base URL to the final address.")
        if status in (404, 405):
            return Refused(
                "The model server has no chat completions at this base URL, which usually ends in /v1."
            )
        kind = _BadRequest if status in (400, 422) else Refused
        return kind(f"The model server refused the request (HTTP {status}): {detail}")

    def _too_slow(self) -> Unavailable:
        return Unavailable(f"The model server did not finish its answer within {self._timeout:g} s.")


def _on_the_wire(message: Message) -> dict[str, Any]:
    # Text that was cut in the middle of an emoji cannot be sent as it is.
    sent: dict[str, Any] = {
        "role": message.role,
        "content": message.content.encode(errors="replace").decode(),
    }
    if message.tool_call_id:
        sent["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        sent["tool_calls"] = [
            {"type": "function", "function": call.model_dump(include={"name", "arguments"})}
            | call.model_dump(include={"id", "extra_content"}, exclude_none=True)
            for call in message.tool_calls
        ]
    return sent


def _with_blank_thinking(request: dict[str, Any]) -> dict[str, Any]:
    """DeepSeek and Kimi want the thinking behind earlier tool calls, which is not kept. A blank will do."""
    blank = {"reasoning_content": " "}
    messages = [each | blank if each["role"] == "assistant" else each for each in request["messages"]]
    return request | {"messages": messages}


def _joined(pieces: list[CallPiece]) -> list[ToolCall]:
    """A stream sends a call in pieces that share an index. Gemini gives all its calls one index, or none."""
    calls: list[ToolCall] = []
    latest: dict[int | None, ToolCall] = {}
    for piece in pieces:
        call = latest.get(piece.index)
        if call is None or _starts_another(piece, call):
            call = latest[piece.index] = ToolCall(id=f"call_{secrets.token_hex(6)}", name="", arguments="")
            calls.append(call)
        arguments = piece.function.arguments or ""
        call.id, call.name = piece.id or call.id, piece.function.name or call.name
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        call.extra_content = piece.extra_content or call.extra_content
    return calls


def _starts_another(piece: CallPiece, call: ToolCall) -> bool:
    has_own_id = bool(piece.id) and piece.id != call.id
    return bool(piece.function.name and call.name) and (piece.index is None or has_own_id)


def _require_web_address(base_url: str) -> None:
    try:
        url = httpx2.URL(base_url)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise Invalid("The model's base URL must look like https://api.openai.com/v1.")


def _estimate_tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def _in_json_mode(request: dict[str, Any], schema: type[BaseModel], mode: str) -> dict[str, Any]:
    shape = schema.model_json_schema()
    if mode == "json_schema":
        return request | {"response_format": {"type": mode, mode: {"name": "reply", "schema": shape}}}
    # Many chat templates allow one system message only, and only at the start.
    instruction = f"Reply with one JSON object that fits this JSON Schema: {json.dumps(shape)}"
    messages = request["messages"]
    if messages and messages[0]["role"] == "system":
        instruction, messages = f"{messages[0]['content']}\n\n{instruction}", messages[1:]
    request = request | {"messages": [{"role": "system", "content": instruction}, *messages]}
    return request if mode == "plain" else request | {"response_format": {"type": mode}}
