"""Which tools a caller and an agent may use, and which of those fit a request."""

import asyncio
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from uuid import UUID

import numpy as np
import structlog
from pydantic import BaseModel, Field
from sqlalchemy import select

from turnout.agents.tools.action import Action
from turnout.agents.tools.ranking import Embedded, Index, best_first, embed
from turnout.agents.tools.servers import OutsideTool
from turnout.agents.tools.tables import OutsideToolRow, ToolServer
from turnout.agents.tools.tool import EVERYTHING, Permission, Tool, ToolView
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import MAX_PAGE, Filling, Page, Paging
from turnout.core.errors import Invalid, TurnoutError
from turnout.core.fields import Input, Prose
from turnout.core.schemas import schema_of
from turnout.llm.embeddings import Embeddings
from turnout.llm.encoder import Encoder

ENCODER_WAIT_SECONDS = 2
_SHELVES_KEPT = 32
_PLEASANTRIES = re.compile(
    r"(?:(?:hi|hiya|hello|hey|howdy|yo|greetings|good (?:morning|afternoon|evening|day|night)|morning"
    r"|thanks?|thx|ty|cheers|many thanks|bye|goodbye|see you|how are you|how s it going|what s up"
    r"|nice to meet you|hola|bonjour|salut|hallo|ciao|gracias|merci|danke)"
    r"(?: (?:there|you|all|everyone|team|turnout|auto|again|later|today|doing|so much|very much|a lot))* )++"
)

log = structlog.get_logger(__name__)


class Search(Input):
    query: Prose = Field(description="What you want to do, in a few words.")


SEARCH_TOOLS = Tool(
    name="search_tools",
    description="Find more of your tools by what they do, if none of these fits. Then call one.",
    parameters=schema_of(Search),
    permission=Permission.READ,
)


class Match(BaseModel):
    name: str
    score: float
    description: str
    permission: Permission


@dataclass(frozen=True)
class _Shelf:
    tools: list[Tool]
    index: Index


def is_greeting(message: str) -> bool:
    return bool(_PLEASANTRIES.fullmatch("".join(f"{word} " for word in re.findall(r"\w+", message.lower()))))


def did_you_mean(name: str, names: Collection[str]) -> str:
    close = get_close_matches(name[:100], names, n=3)
    return f" Did you mean {' or '.join(close)}?" if close else ""


class Discovery:
    def __init__(self, db: Database, embeddings: Embeddings, actions: Sequence[Action]) -> None:
        self.actions = actions
        self._db = db
        self._embeddings = embeddings
        self._embedded: dict[str, Embedded] = {}
        self._embedding = asyncio.Lock()
        self._shelves: dict[object, _Shelf] = {}

    async def prepare(self) -> None:
        """Embeds the actions, so that the first request does not have to."""
        if encoder := await self._embeddings.encoder():
            with suppress(TurnoutError):
                await self._embedded_actions(encoder)

    async def tools(self, workspace_id: UUID) -> list[Tool]:
        return (await self._shelf(workspace_id, None)).tools

    async def page(self, caller: Caller, paging: Paging) -> Page[ToolView]:
        tools = [tool for tool in await self.tools(caller.workspace_id) if tool.is_open_to(caller)]
        start = paging.cursor or 0
        page = Filling[ToolView](paging)
        for tool in tools[start : start + min(paging.limit, MAX_PAGE)]:
            if not page.is_full:
                page.add(ToolView.model_validate(tool))
        end = start + len(page.items)
        return Page(items=page.items, next_cursor=str(end) if tools[end:] else None)

    async def search(
        self,
        caller: Caller,
        query: str,
        *,
        assigned: Collection[str] = (EVERYTHING,),
        limit: int | None = None,
    ) -> list[Match]:
        ranked = await self.rank(caller, query, assigned=assigned, wait=None)
        return [
            Match(name=tool.name, score=round(score, 4), description=tool.summary, permission=tool.permission)
            for tool, score in ranked[:limit]
        ]

    async def rank(
        self,
        caller: Caller,
        query: str,
        *,
        assigned: Collection[str],
        wait: float | None = ENCODER_WAIT_SECONDS,
    ) -> list[tuple[Tool, float]]:
        """By keywords alone if the encoder fails, or has not loaded after `wait` seconds."""
        try:
            encoder = await asyncio.wait_for(self._embeddings.encoder(), wait)
            shelf = await self._shelf(caller.workspace_id, encoder)
            scores = await asyncio.to_thread(shelf.index.scores, query)
        except (TimeoutError, TurnoutError) as error:
            log.warning("Ranking tools by keywords", because=str(error) or "The encoder is still loading.")
            shelf = await self._shelf(caller.workspace_id, None)
            scores = shelf.index.scores(query)
        values = scores.tolist()
        ranked = ((shelf.tools[row], values[row]) for row in best_first(scores))
        return [
            (tool, score) for tool, score in ranked if tool.is_among(assigned) and tool.is_open_to(caller)
        ]

    async def known_names(
        self, workspace_id: UUID, names: Sequence[str], *, besides: Sequence[str] = ()
    ) -> list[str]:
        """Tools and groups to assign to an agent, as they are properly spelt."""
        tools = await self.tools(workspace_id)
        listed = [name for tool in tools for name in (tool.name, tool.group)]
        known = {name.casefold(): name for name in (*besides, *listed, EVERYTHING)}
        for name in names:
            if name.casefold() not in known:
                hint = did_you_mean(name, list(known.values()))
                raise Invalid(f"This workspace has no tool or tool server named {name!r}.{hint}")
        return list(dict.fromkeys(known[name.casefold()] for name in names))

    async def _shelf(self, workspace_id: UUID, encoder: Encoder | None) -> _Shelf:
        async with self._db.read() as session:
            servers = {server.id: server for server in await session.scalars(ToolServer.of(workspace_id))}
        # Server ids are never reused, so only workspaces with no outside tools share an index.
        key = (encoder and encoder.identity, frozenset((id, each.revision) for id, each in servers.items()))
        shelf = self._shelves.pop(key, None) or await self._fill(servers, encoder)
        self._shelves[key] = shelf
        if len(self._shelves) > _SHELVES_KEPT:
            del self._shelves[next(iter(self._shelves))]
        return shelf

    async def _fill(self, servers: dict[int, ToolServer], encoder: Encoder | None) -> _Shelf:
        async with self._db.read() as session:
            listed = select(OutsideToolRow).where(OutsideToolRow.server_id.in_(servers))
            rows = (await session.scalars(listed.order_by(OutsideToolRow.id))).all()
        outside = [_as_tool(row, servers[row.server_id]) for row in rows]
        tools: list[Tool] = [*self.actions, *outside]
        if encoder is None:
            return _Shelf(tools, await asyncio.to_thread(Index, tools))
        vectors = np.empty((len(rows), encoder.dimensions), np.float32)
        stale = []
        for place, row in enumerate(rows):
            if row.vector and row.encoder == encoder.identity:
                vectors[place] = np.frombuffer(row.vector, np.float32)
            else:
                stale.append(place)
        if stale:
            fresh = await asyncio.to_thread(embed, encoder, [outside[place] for place in stale])
            vectors[stale] = fresh.centroids
        own = await self._embedded_actions(encoder)
        embedded = Embedded(encoder, np.concatenate([own.centroids, vectors]), own.spread)
        return _Shelf(tools, await asyncio.to_thread(Index, tools, embedded))

    async def _embedded_actions(self, encoder: Encoder) -> Embedded:
        async with self._embedding:
            if encoder.identity not in self._embedded:
                self._embedded[encoder.identity] = await asyncio.to_thread(embed, encoder, self.actions)
        return self._embedded[encoder.identity]


def _as_tool(row: OutsideToolRow, server: ToolServer) -> OutsideTool:
    return OutsideTool(
        name=row.name,
        description=row.description,
        parameters=row.parameters,
        permission=Permission(row.permission),
        group=server.name,
        outside=True,
        server_id=server.id,
        remote_name=row.remote_name,
        is_composio="toolkit" in server.config,
    )
