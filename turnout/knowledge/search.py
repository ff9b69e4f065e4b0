import asyncio
from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import and_, func, or_, select

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.fields import Id, Input
from turnout.knowledge.embedding import Embedder, query_vector
from turnout.knowledge.ranking import Mode, Part, Query, Ranking
from turnout.knowledge.tables import IS_CURRENT, DocumentIndex, StoredDocument, StoredPassage
from turnout.llm.embeddings import Embeddings
from turnout.llm.encoder import Encoder

MAX_CACHED_PASSAGES = 200_000
_LOADED_AT_ONCE = 500
_SEARCHED = IS_CURRENT & (StoredDocument.passages > 0)


class DocumentQuery(Input):
    query: Query = Field(description="A question, or words to look for.")
    limit: int = Field(5, ge=1, le=50)
    mode: Mode = Field("hybrid", description="By meaning (semantic), by words (keyword) or by both.")
    document_id: Id | None = Field(None, description="Search this document alone.")


class Citation(BaseModel):
    document_id: int
    document: str
    page: int | None
    heading: str | None
    passage: int = Field(description="Its number in the document, from 0.")
    text: str
    score: float


class Citations(BaseModel):
    items: list[Citation]
    mode: Mode = Field(description="What was used: keyword when there is no encoder.")
    awaiting_embedding: int = Field(description="Documents that only their words can find as yet.")


@dataclass(frozen=True)
class _Shelf:
    """One workspace's documents in memory."""

    stamp: tuple[object, ...]
    parts: dict[int, Part]
    ranking: Ranking


class DocumentSearch:
    def __init__(self, db: Database, embeddings: Embeddings, embedder: Embedder) -> None:
        self._db = db
        self._embeddings = embeddings
        self._embedder = embedder
        self._shelves: dict[UUID, _Shelf] = {}  # the last used comes last
        self._loading: dict[UUID, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def find(self, caller: Caller, wanted: DocumentQuery) -> Citations:
        if wanted.document_id:
            async with self._db.read() as session:
                await StoredDocument.find(session, caller.workspace_id, wanted.document_id)
        encoder = await self._embeddings.encoder()
        async with self._loading[caller.workspace_id]:
            shelf = await self._shelf(caller.workspace_id, encoder)
        waiting = [id for id, part in shelf.parts.items() if not part.vectors] if encoder else []
        self._embedder.start(waiting)
        vector = None if wanted.mode == "keyword" else await query_vector(encoder, wanted.query)
        ids, best = list(shelf.parts), []
        if wanted.document_id is None or wanted.document_id in shelf.parts:
            only = wanted.document_id and ids.index(wanted.document_id)
            best = await asyncio.to_thread(
                shelf.ranking.best, wanted.query, vector, wanted.mode, wanted.limit, only=only
            )
        return Citations(
            items=await self._cite({(ids[part], number): score for part, number, score in best}),
            mode="keyword" if vector is None else wanted.mode,
            awaiting_embedding=len(waiting),
        )

    async def _cite(self, scores: dict[tuple[int, int], float]) -> list[Citation]:
        if not scores:
            return []
        places = (and_(StoredPassage.document_id == id, StoredPassage.number == at) for id, at in scores)
        passages = select(StoredPassage, StoredDocument.name).join(StoredDocument).where(or_(*places))
        async with self._db.read() as session:
            citations = [
                Citation(
                    document_id=row.document_id,
                    document=name,
                    page=row.page,
                    heading=row.heading,
                    passage=row.number,
                    text=row.text,
                    score=scores[row.document_id, row.number],
                )
                for row, name in await session.execute(passages)
            ]
        return sorted(citations, key=lambda each: (-each.score, each.document_id, each.passage))

    async def _shelf(self, workspace_id: UUID, encoder: Encoder | None) -> _Shelf:
        """Other processes change documents too, so each search asks whether its copy is still right."""
        identity = encoder.identity if encoder else ""
        ours = (StoredDocument.workspace_id == workspace_id) & _SEARCHED
        embedded = StoredDocument.encoder == identity
        # Documents never change and ids are never reused, so these three move with any change.
        summary = select(func.count(), func.sum(StoredDocument.id), func.count().filter(embedded)).where(ours)
        async with self._db.read() as session:
            stamp = (identity, *(await session.execute(summary)).one())
        shelf = self._shelves.get(workspace_id)
        if shelf is None or shelf.stamp != stamp:
            known = shelf.parts if shelf and shelf.stamp[0] == identity else {}
            parts = await self._parts(workspace_id, identity, known)
            dimensions = encoder.dimensions if encoder else 0
            shelf = _Shelf(stamp, parts, await asyncio.to_thread(Ranking, list(parts.values()), dimensions))
        self._shelves.pop(workspace_id, None)
        self._shelves[workspace_id] = shelf
        while sum(each.ranking.size for each in self._shelves.values()) > MAX_CACHED_PASSAGES:
            del self._shelves[next(iter(self._shelves))]
        return shelf

    async def _parts(self, workspace_id: UUID, identity: str, known: dict[int, Part]) -> dict[int, Part]:
        """Reads only the documents that are new, or newly embedded."""
        documents = select(StoredDocument.id, StoredDocument.encoder).where(
            StoredDocument.workspace_id == workspace_id, _SEARCHED
        )
        indexes = select(StoredDocument.passages, StoredDocument.encoder, DocumentIndex).join(DocumentIndex)
        parts, missing = {}, []
        async with self._db.read() as session:
            for id, encoder in await session.execute(documents):
                if id in known and (known[id].vectors or encoder != identity):
                    parts[id] = known[id]
                else:
                    missing.append(id)
            for start in range(0, len(missing), _LOADED_AT_ONCE):
                some = indexes.where(StoredDocument.id.in_(missing[start : start + _LOADED_AT_ONCE]))
                for size, encoder, index in await session.execute(some):
                    vectors = index.vectors if encoder == identity else None
                    parts[index.document_id] = Part(size, index.postings, vectors)
        return dict(sorted(parts.items()))
