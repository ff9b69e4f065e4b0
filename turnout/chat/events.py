"""A request's progress as events: its decision, then its steps, tool calls and tokens, then its end."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from turnout.core import markdown
from turnout.core.caller import Caller
from turnout.core.streams import END, Streams
from turnout.intake.requests import Requests, RequestView

WAIT_SECONDS = 0.5
_PROGRESS = {"queued": 0, "awaiting_confirmation": 1, "running": 2}


@dataclass(frozen=True)
class Event:
    kind: str
    data: dict[str, Any]
    id: str | None = None  # where to resume; None for one that came from the database


class Events:
    def __init__(self, requests: Requests, streams: Streams, public_url: str | None) -> None:
        self._public_url = public_url or ""
        self._requests = requests
        self._streams = streams

    async def follow(
        self, caller: Caller, request_id: UUID, after: str | None = None
    ) -> AsyncGenerator[Event]:
        """Redis has every event, the database `decision`, `tool_call`, and `done` with the whole reply."""
        request = await self._requests.get(caller, request_id)
        position, decided = after or "0", bool(after)
        shown: dict[int, int] = {}

        def is_news(call: dict[str, Any]) -> bool:
            known, progress = shown.get(call["id"], 0), _PROGRESS.get(call["status"], len(_PROGRESS))
            shown[call["id"]] = max(known, progress)
            return progress > known

        while True:
            was_over = request.is_over
            entries = await self._streams.read(request_id, position, wait=0 if was_over else WAIT_SECONDS)
            for position, kind, data in entries:
                if kind == f"decision:{request.round}" and not decided:
                    decided = True
                    yield Event("decision", json.loads(data), position)
                elif kind == "tool_call":
                    if is_news(call := json.loads(data)):
                        yield Event(kind, call, position)
                elif kind != END and not kind.startswith("decision:"):
                    yield Event(kind, json.loads(data), position)
            if not entries or any(kind == END for _, kind, _ in entries):
                request = await self._requests.get(caller, request_id)
                if request.decision and not decided and not entries:
                    decided = True
                    yield Event("decision", request.decision.model_dump())
                for stored in () if entries else request.tool_calls:
                    if is_news(call := stored.model_dump(mode="json")):
                        yield Event("tool_call", call)
            if was_over and not entries:
                yield Event("done", _ending(request))
                return

    async def until_question(self, caller: Caller, request_id: UUID) -> AsyncIterator[Event]:
        """For a client that can show only text: a wait for confirmation ends its reply, and is described."""
        said = ""
        async with aclosing(self.follow(caller, request_id)) as events:
            async for event in events:
                if event.kind == "tool_call" and event.data["status"] == "awaiting_confirmation":
                    request = await self._requests.get(caller, request_id)
                    yield Event("done", _ending(request) | {"text": said + self._question(event.data)})
                    return
                if event.kind in ("token", "reset"):
                    said = said + event.data["text"] if event.data else ""
                yield event

    def _question(self, call: dict[str, Any]) -> str:
        api = f"{self._public_url}/api"
        asked = f"{call['description']}\n{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}"
        return (
            f"This needs your confirmation, and has not been done:\n\n{markdown.block(asked)}\n\n"
            f'To confirm it, POST `{{"approve": true}}` to `{api}/tool-calls/{call["id"]}/confirmation` '
            f"before {call['expires_at'][:16].replace('T', ' ')} UTC. A reply here does not confirm it. "
            f"The outcome will be at `{api}/requests/{call['request_id']}`."
        )


def _ending(request: RequestView) -> dict[str, Any]:
    return {
        "status": request.work_status or request.status,
        "text": request.result or "",
        "error": request.error or request.reason,
        "usage": request.usage.model_dump(),
    }
