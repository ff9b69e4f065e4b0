import asyncio
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.exc import IntegrityError

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Forbidden, NotFound, TooLarge, TurnoutError
from turnout.core.fields import Input, View
from turnout.core.redaction import redact
from turnout.knowledge.embedding import query_vector
from turnout.knowledge.ranking import Part, Query, Ranking, postings_of, vectors_of
from turnout.knowledge.tables import Memory
from turnout.llm.embeddings import Embeddings
from turnout.llm.encoder import Encoder, Vectors

MAX_MEMORIES = 2000
_EMBEDDED_PER_RECALL = 64


class NewMemory(Input):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)] = Field(
        description="One fact or preference, worded so that it makes sense alone."
    )


class MemoryQuery(Input):
    query: Query | None = Field(None, description="What to recall. Leave out for the newest memories.")
    limit: int = Field(5, ge=1, le=50)


class MemoryView(View):
    id: int
    text: str
    created_at: datetime


class Recalled(BaseModel):
    items: list[MemoryView] = Field(description="Best first.")


class MemoryStats(BaseModel):
    count: int
    limit: int
    oldest: datetime | None
    newest: datetime | None


class Cleared(BaseModel):
    deleted: int


class Memories:
    """Each user's own. An admin sees only what tool calls leave in the audit trail."""

    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db = db
        self._embeddings = embeddings

    async def store(self, caller: Caller, new: NewMemory) -> MemoryView:
        """Safe to repeat: the same text gives the same memory."""
        text = redact(new.text)
        digest = hashlib.sha256(" ".join(text.casefold().split()).encode()).hexdigest()
        same = select(Memory).where(_own(caller), Memory.sha256 == digest)
        with suppress(IntegrityError):  # stored twice at once
            async with self._db.write() as session:
                if not await session.scalar(same):
                    if (await session.scalar(select(func.count()).where(_own(caller))) or 0) >= MAX_MEMORIES:
                        raise TooLarge(f"You have {MAX_MEMORIES:,} memories, the limit. Delete some first.")
                    session.add(
                        Memory(
                            workspace_id=caller.workspace_id, user_id=caller.user.id, text=text, sha256=digest
                        )
                    )
        async with self._db.read() as session:
            row = (await session.scalars(same)).one()
        if encoder := await self._embeddings.encoder():
            await self._embed(encoder, [row])
        return MemoryView.model_validate(row)

    async def search(self, caller: Caller, wanted: MemoryQuery) -> Recalled:
        if wanted.query is None:
            return Recalled(items=(await self.page(caller, Paging(wanted.limit))).items)
        async with self._db.read() as session:
            rows = (
                await session.scalars(select(Memory).where(_own(caller)).order_by(Memory.id.desc()))
            ).all()
        if not rows:
            return Recalled(items=[])
        encoder = await self._embeddings.encoder()
        vector = await query_vector(encoder, wanted.query)
        if encoder and vector is not None:
            await self._embed(encoder, rows)
        best = await asyncio.to_thread(_best, rows, encoder, wanted.query, vector, wanted.limit)
        return Recalled(items=[MemoryView.model_validate(row) for row in best])

    async def page(self, caller: Caller, paging: Paging) -> Page[MemoryView]:
        query = select(Memory).where(_own(caller))
        async with self._db.read() as session:
            return await read_page(
                session, query, Memory.id, paging, MemoryView.model_validate, newest_first=True
            )

    async def stats(self, caller: Caller) -> MemoryStats:
        totals = select(func.count(), func.min(Memory.created_at), func.max(Memory.created_at))
        async with self._db.read() as session:
            count, oldest, newest = (await session.execute(totals.where(_own(caller)))).one()
        return MemoryStats(count=count, limit=MAX_MEMORIES, oldest=oldest, newest=newest)

    async def delete(self, caller: Caller, memory_id: int) -> None:
        async with self._db.write() as session:
            if not await session.scalar(
                delete(Memory).where(_own(caller), Memory.id == memory_id).returning(Memory.id)
            ):
                raise NotFound(f"You have no memory with id {memory_id}.")

    async def clear(self, caller: Caller) -> Cleared:
        async with self._db.write() as session:
            gone = await session.scalars(delete(Memory).where(_own(caller)).returning(Memory.id))
            return Cleared(deleted=len(gone.all()))

    async def _embed(self, encoder: Encoder, rows: Sequence[Memory]) -> None:
        """Also catches up, a few at a time, after an outage or a change of encoder."""
        if not (stale := [row for row in rows if row.encoder != encoder.identity][:_EMBEDDED_PER_RECALL]):
            return
        try:
            vectors = await asyncio.to_thread(vectors_of, encoder, [row.text for row in stale])
        except TurnoutError:
            return  # their words still find them
        width = len(vectors) // len(stale)
        async with self._db.write() as session:
            for place, row in enumerate(stale):
                row.encoder, row.vector = encoder.identity, vectors[place * width : (place + 1) * width]
                await session.execute(
                    update(Memory).filter_by(id=row.id).values(encoder=row.encoder, vector=row.vector)
                )


def _own(caller: Caller) -> ColumnElement[bool]:
    if caller.user.auth_type == "webhook":
        raise Forbidden("A run that a webhook started has no user, and so no memory.")
    return (Memory.workspace_id == caller.workspace_id) & (Memory.user_id == caller.user.id)


def _best(
    rows: Sequence[Memory], encoder: Encoder | None, query: str, vector: Vectors | None, limit: int
) -> list[Memory]:
    parts = [
        Part(1, postings_of([row.text]), row.vector if encoder and row.encoder == encoder.identity else None)
        for row in rows
    ]
    ranking = Ranking(parts, encoder.dimensions if encoder else 0)
    return [rows[part] for part, _, _ in ranking.best(query, vector, "hybrid", limit)]
