"""An OpenAI-compatible server whose answers come from a script."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cli.standins.server import Reply, Request, StandIn

CHARACTERS_PER_TOKEN = 4


@dataclass
class Calls:
    """A script's answer that calls tools, each given as a name and its arguments."""

    calls: list[tuple[str, dict[str, Any] | str]]
    text: str = ""


class ModelStandIn(StandIn):
    """The script gets a request's messages. Every option is an attribute that can be changed later.

    reasoning_tokens: above 0, a reasoning model, which refuses `max_tokens` and `temperature`,
        and spends this much of the cap before it says anything.
    response_formats: the JSON modes that it takes.
    models: the names that it knows; by default it answers to any.
    streams: if false, it ignores `stream` and answers whole.
    """

    def __init__(
        self,
        script: Callable[[list[dict[str, Any]]], str | Calls],
        *,
        reasoning_tokens: int = 0,
        response_formats: Sequence[str] = ("json_schema", "json_object"),
        has_quota: bool = True,
        models: Sequence[str] = (),
        context_tokens: int = 128_000,
        streams: bool = True,
        reports_usage: bool = True,
        takes_tools: bool = True,
    ) -> None:
        super().__init__()
        self.script = script
        self.reasoning_tokens = reasoning_tokens
        self.response_formats = response_formats
        self.has_quota = has_quota
        self.models = models
        self.context_tokens = context_tokens
        self.streams = streams
        self.reports_usage = reports_usage
        self.takes_tools = takes_tools
        self.base_url = f"{self.url}/v1"
        self.api_key = f"sk-{secrets.token_hex(16)}"
        self.requests: list[dict[str, Any]] = []
        self.route("GET", "/v1/models", self._list_models)
        self.route("POST", "/v1/chat/completions", self._complete)

    def serve(self, request: Request) -> Reply:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if given != self.api_key:
            return _error(401, f"Incorrect API key provided: {given}.", code="invalid_api_key")
        return super().serve(request)

    def _list_models(self, request: Request) -> Reply:
        models = [
            {"id": name, "object": "model", "created": 0, "owned_by": "stand-in"}
            for name in self.models or ["scripted"]
        ]
        return Reply(json={"object": "list", "data": models})

    def _complete(self, request: Request) -> Reply:
        body = request.json
        self.requests.append(body)
        if refusal := self._refusal(body):
            return refusal

        answer = self.script(body["messages"])
        text, calls = (answer, []) if isinstance(answer, str) else (answer.text, _tool_calls(answer))
        finish_reason = "tool_calls" if calls else "stop"
        spent = self.reasoning_tokens + _tokens(
            text + "".join(call["function"]["arguments"] for call in calls)
        )
        cap = body.get("max_completion_tokens") or body.get("max_tokens")
        if cap and spent > cap:
            text = text[: max(cap - self.reasoning_tokens, 0) * CHARACTERS_PER_TOKEN]
            spent, finish_reason = cap, "length"
        read = _tokens(_prompt(body))
        counts = {"prompt_tokens": read, "completion_tokens": spent, "total_tokens": read + spent}
        usage = {"usage": counts} if self.reports_usage else {}
        head = {"id": f"chatcmpl-{secrets.token_hex(8)}", "created": int(time.time()), "model": body["model"]}

        if body.get("stream") and self.streams:
            wanted = body.get("stream_options", {}).get("include_usage")
            events = _events(head, text, calls, finish_reason, usage if wanted else {})
            return Reply(headers={"Content-Type": "text/event-stream"}, chunks=list(events))
        message = {"role": "assistant", "content": text, "refusal": None} | (
            {"tool_calls": calls} if calls else {}
        )
        choice = {"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": None}
        return Reply(json=head | {"object": "chat.completion", "choices": [choice]} | usage)

    def _refusal(self, body: dict[str, Any]) -> Reply | None:
        mode = body.get("response_format", {}).get("type")
        if not self.has_quota:
            return _error(429, "You exceeded your current quota.", code="insufficient_quota")
        if self.models and body["model"] not in self.models:
            return _error(404, f"The model `{body['model']}` does not exist.", code="model_not_found")
        if self.reasoning_tokens and "max_tokens" in body:
            message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
            return _error(400, message, code="unsupported_parameter", param="max_tokens")
        if self.reasoning_tokens and body.get("temperature", 1) != 1:
            message = "Only the default temperature is supported with this model."
            return _error(400, message, code="unsupported_value", param="temperature")
        if "tools" in body and not self.takes_tools:
            return _error(400, f"{body['model']} does not support tools")
        asked = [call["id"] for message in body["messages"] for call in message.get("tool_calls", ())]
        if asked != [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]:
            return _error(400, "Each tool call must be followed by a tool message that answers it.")
        if mode not in (None, "text", *self.response_formats):
            return _error(400, "This response_format type is unavailable now.")
        if mode == "json_object" and "json" not in _prompt(body).lower():
            return _error(400, "'messages' must contain the word 'json'.", param="messages")
        if _tokens(_prompt(body)) > self.context_tokens:
            message = f"This model's maximum context length is {self.context_tokens} tokens."
            return _error(400, message, code="context_length_exceeded", param="messages")
        return None


def _tool_calls(answer: Calls) -> list[dict[str, Any]]:
    return [
        {
            "id": f"call_{secrets.token_hex(8)}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for name, given in answer.calls
    ]


def _events(
    head: dict[str, Any], text: str, calls: list[dict[str, Any]], finish_reason: str, usage: dict[str, Any]
) -> Iterator[bytes]:
    def event(**fields: Any) -> bytes:
        chunk = head | {"object": "chat.completion.chunk"} | fields
        return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()

    def delta(finish_reason: str | None = None, **said: Any) -> bytes:
        return event(choices=[{"index": 0, "delta": said, "finish_reason": finish_reason}])

    yield delta(role="assistant", content="")
    for word in re.findall(r"\S+\s*|\s+", text):
        yield delta(content=word)
    for index, call in enumerate(calls):
        name, arguments = call["function"].values()
        yield delta(
            tool_calls=[call | {"index": index, "function": {"name": name, "arguments": arguments[:5]}}]
        )
        yield delta(tool_calls=[{"index": index, "function": {"arguments": arguments[5:]}}])
    yield delta(finish_reason)
    if usage:
        yield event(choices=[], **usage)
    yield b"data: [DONE]\n\n"


def _prompt(body: dict[str, Any]) -> str:
    return "".join(text_of(message) for message in body["messages"])


def text_of(message: dict[str, Any]) -> str:
    """A message with images has its content in parts."""
    content = message["content"] or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def _error(status: int, message: str, *, code: str | None = None, param: str | None = None) -> Reply:
    error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return Reply(status, {"error": error})
