"""Gives documents their vectors, in the background. The rows say what is left, so a restart loses nothing."""

import asyncio
from collections.abc import Sequence

import structlog
from sqlalchemy import select, update

from turnout.core.db.database import Database
from turnout.core.errors import TurnoutError
from turnout.knowledge.passages import searched_text
from turnout.knowledge.ranking import vectors_of
from turnout.knowledge.tables import DocumentIndex, StoredDocument, StoredPassage
from turnout.llm.embeddings import Embeddings
from turnout.llm.encoder import Encoder, Vectors

BATCH = 16

log = structlog.get_logger(__name__)


async def query_vector(encoder: Encoder | None, query: str) -> Vectors | None:
    """None if there is no encoder, or its endpoint is down: search then uses keywords alone."""
    if encoder is None:
        return None
    try:
        vector: Vectors = (await asyncio.to_thread(encoder.encode, [query]))[0]
    except TurnoutError as error:
        log.warning("Searching by words alone", error=str(error))
        return None
    return vector


class Embedder:
    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db = db
        self._embeddings = embeddings
        self._tasks: dict[int, asyncio.Task[None]] = {}
        # One batch at a time, in turns, so that a short document does not wait for a long one.
        self._turn = asyncio.Lock()

    def start(self, document_ids: Sequence[int]) -> set[asyncio.Task[None]]:
        """The tasks that are working on these documents, started now or before."""
        self._tasks = {id: task for id, task in self._tasks.items() if not task.done()}
        if idle := [id for id in document_ids if id not in self._tasks]:
            self._tasks |= dict.fromkeys(idle, asyncio.create_task(self._embed_all(idle)))
        return {self._tasks[id] for id in document_ids}

    async def aclose(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _embed_all(self, document_ids: list[int]) -> None:
        try:
            if encoder := await self._embeddings.encoder():
                for document_id in document_ids:
                    await self._embed(encoder, document_id)
        except TurnoutError as error:
            log.warning("Embedding stopped; the next search takes it up again", error=str(error))

    async def _embed(self, encoder: Encoder, document_id: int) -> None:
        undone = (StoredDocument.id == document_id) & StoredDocument.encoder.is_distinct_from(
            encoder.identity
        )
        passages = select(StoredPassage.heading, StoredPassage.text).join(StoredDocument).where(undone)
        async with self._db.read() as session:
            rows = await session.execute(passages.order_by(StoredPassage.number))
            texts = [searched_text(*row) for row in rows]
        if not texts:
            return
        batches = []
        for start in range(0, len(texts), BATCH):
            async with self._turn:
                batches.append(await asyncio.to_thread(vectors_of, encoder, texts[start : start + BATCH]))
        async with self._db.write() as session:
            await session.execute(
                update(StoredDocument).filter_by(id=document_id).values(encoder=encoder.identity)
            )
            await session.execute(
                update(DocumentIndex).filter_by(document_id=document_id).values(vectors=b"".join(batches))
            )
