"""OpenAI's chat API, so that existing front ends work. The model `auto` routes, and an agent's name pins."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal
from uuid import UUID

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from pydantic import BaseModel, Field

from api.dependencies import Admitted, App, IdempotencyKey, Who
from api.problems import problem
from turnout.agents.names import AUTO
from turnout.agents.turns import CUT_OFF
from turnout.chat.events import Event
from turnout.core.db.paging import Paging
from turnout.core.errors import Invalid, NotFound
from turnout.core.fields import checked
from turnout.core.redaction import redact
from turnout.intake.requests import NewRequest
from turnout.llm.messages import Message

KEEP_ALIVE_SECONDS = 15
GO_ON = "Go on from where your last message ends, and do not repeat it. I had asked:"
QUOTED_CHARS = 2000

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])


class TextPart(BaseModel):
    type: str
    text: str = ""


class Said(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    # An error for each of a million wrong parts would take over a gigabyte.
    content: str | Annotated[list[TextPart], Field(fail_fast=True)] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        if any(part.type not in ("text", "refusal") for part in self.content):
            raise Invalid("Turnout takes only text, not images, audio or files.")
        return "\n".join(part.text for part in self.content)


class StreamOptions(BaseModel):
    include_usage: bool = False


class CompletionRequest(BaseModel):
    """Other fields, such as temperature and tools, are accepted and ignored: the agent decides those."""

    model: str = Field(max_length=200)
    messages: list[Said] = Field(min_length=1, max_length=10_000)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    tool_choice: Any = Field(None, description="With `none`, the agent is offered no tools.")


@router.get("/models")
async def list_models(app: App, caller: Who) -> dict[str, Any]:
    agents = (await app.agents.page(caller, Paging())).items
    made = {AUTO: agents[0].created_at} | {agent.name: agent.created_at for agent in agents}
    models = [
        {"id": name, "object": "model", "created": int(at.timestamp()), "owned_by": "turnout"}
        for name, at in made.items()
    ]
    return {"object": "list", "data": models}


@router.get("/models/{name:path}")
async def show_model(app: App, caller: Who, name: str) -> dict[str, Any]:
    for model in (await list_models(app, caller))["data"]:
        if model["id"].casefold() == name.casefold():
            return dict(model)
    raise NotFound(f"No agent is named {name[:200]!r}.")


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
async def complete(
    app: App,
    caller: Who,
    admission: Admitted,
    asked: CompletionRequest,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    content, history = _turn_of(asked.messages)
    agent_id = None if asked.model.casefold() == AUTO else (await app.agents.named(caller, asked.model)).id
    request_id = await app.chat.send_after(
        caller,
        checked(NewRequest, content=content, agent_id=agent_id),
        history,
        without_tools=asked.tool_choice == "none",
        idempotency_key=idempotency_key,
    )
    reply, headers = _Reply(request_id, asked.model), {"X-Request-Id": str(request_id)}
    events = app.events.until_question(caller, request_id)
    if asked.stream:
        chunks = reply.chunks(events, bool(asked.stream_options and asked.stream_options.include_usage))
        return EventSourceResponse(_kept_alive(chunks), headers=headers | {"X-Accel-Buffering": "no"})
    (ending,) = [event.data async for event in reply.noting(events) if event.kind == "done"]
    await app.authenticator.confirm(admission)
    if ending["error"]:
        # Temporal has retried it already, and the client's own retries would be paid for again.
        return problem(502, ending["error"], headers | {"X-Should-Retry": "false"})
    message = {"role": "assistant", "content": ending["text"], "refusal": None}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(ending), "logprobs": None}
    return JSONResponse(
        reply.head | {"object": "chat.completion", "choices": [choice], "usage": _usage(ending)},
        headers=headers,
    )


def _turn_of(messages: list[Said]) -> tuple[str, list[Message]]:
    """What to answer, and the rest. System messages count wherever they stand."""
    said = [
        Message(role="system" if each.role == "developer" else each.role, content=each.text)
        for each in messages
        if each.role != "tool" and each.role != "function" and (each.text or each.role == "user")
    ]
    if not said:
        raise Invalid("No message holds any text.")
    question = ([each for each in said if each.role == "user"] or said)[-1]
    last = ([each for each in said if each.role != "system"] or said)[-1]
    if question.role == "user" and last.role == "assistant":  # quoted, so that it can be routed
        return f"{GO_ON}\n{question.content[:QUOTED_CHARS]}", [each for each in said if each.content]
    return question.content, [each for each in said if each.content and each is not question]


class _Reply:
    def __init__(self, request_id: UUID, model: str) -> None:
        self.head: dict[str, Any] = {
            "id": f"chatcmpl-{request_id}",
            "created": int(time.time()),
            "model": model,
        }

    async def noting(self, events: AsyncIterator[Event]) -> AsyncIterator[Event]:
        async for event in events:
            if event.kind == "decision":
                self.head |= {"model": event.data["target"] or self.head["model"], "turnout": event.data}
            yield event

    async def chunks(self, events: AsyncIterator[Event], with_usage: bool) -> AsyncIterator[str]:
        """This protocol cannot retract tokens, so after a reset only text beyond what was sent goes out."""
        sent = said = ""
        async for event in self.noting(events):
            if event.kind == "decision":
                yield self._delta(role="assistant", content="")
            elif event.kind == "reset":
                said = ""
            elif event.kind == "token":
                said += event.data["text"]
                if len(said) > len(sent) and said.startswith(sent):
                    yield self._delta(content=said[len(sent) :])
                    sent = said
            elif event.kind == "done" and event.data["error"]:
                yield json.dumps({"error": {"message": event.data["error"], "type": "server_error"}})
            elif event.kind == "done":
                whole = event.data["text"]
                if not redact(sent).endswith(whole):
                    yield self._delta(
                        content=whole[len(sent) :] if whole.startswith(sent) else f"\n\n{whole}"
                    )
                yield self._delta(_finish_reason(event.data))
                if with_usage:
                    yield self._chunk(choices=[], usage=_usage(event.data))
        yield "[DONE]"

    def _delta(self, finish_reason: str | None = None, **delta: str) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _chunk(self, **fields: Any) -> str:
        chunk = json.dumps(self.head | {"object": "chat.completion.chunk"} | fields)
        self.head.pop("turnout", None)  # once is enough
        return chunk


async def _kept_alive(chunks: AsyncIterator[str]) -> AsyncIterator[bytes]:
    """Proxies close a silent connection. FastAPI pings only on a route that always streams, unlike this."""
    while True:
        coming = asyncio.ensure_future(anext(chunks, None))
        try:
            while not (await asyncio.wait([coming], timeout=KEEP_ALIVE_SECONDS))[0]:
                yield KEEPALIVE_COMMENT
        finally:
            coming.cancel()
        if (chunk := coming.result()) is None:
            return
        yield format_sse_event(data_str=chunk)


def _finish_reason(ending: dict[str, Any]) -> str:
    return "length" if ending["text"].endswith(CUT_OFF) else "stop"


def _usage(ending: dict[str, Any]) -> dict[str, int]:
    read, written = ending["usage"]["input_tokens"], ending["usage"]["output_tokens"]
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
