"""A request's progress as events: its decision, then its steps and tokens, then its end."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from turnout.ingest.requests import Requests, RequestView
from turnout.streams import END, Streams
from turnout.workspaces.caller import Caller

WAIT_SECONDS = 0.5


@dataclass(frozen=True)
class Event:
    kind: str
    data: dict[str, Any]
    id: str | None = None  # where to resume; None for one that came from the database


class Events:
    def __init__(self, requests: Requests, streams: Streams) -> None:
        self._requests = requests
        self._streams = streams

    async def follow(
        self, caller: Caller, request_id: UUID, after: str | None = None
    ) -> AsyncIterator[Event]:
        """Redis has every event, the database only `decision` and `done`, which holds the whole reply."""
        request = await self._requests.get(caller, request_id)
        position, decided = after or "0", bool(after)
        while True:
            was_over = request.is_over
            entries = await self._streams.read(request_id, position, wait=0 if was_over else WAIT_SECONDS)
            for position, kind, data in entries:
                if kind == f"decision:{request.round}" and not decided:
                    decided = True
                    yield Event("decision", json.loads(data), position)
                elif kind != END and not kind.startswith("decision:"):
                    yield Event(kind, json.loads(data), position)
            if not entries or any(kind == END for _, kind, _ in entries):
                request = await self._requests.get(caller, request_id)
                if request.decision and not decided and not entries:
                    decided = True
                    yield Event("decision", request.decision.model_dump())
            if was_over and not entries:
                yield Event("done", _ending(request))
                return


def _ending(request: RequestView) -> dict[str, Any]:
    return {
        "status": request.work_status or request.status,
        "text": request.result or "",
        "error": request.error or request.reason,
        "usage": request.usage.model_dump(),
    }
