"""Keeps each workspace's classifier up to date, in the background."""

import asyncio
import hashlib
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar
from uuid import UUID

import numpy as np
import structlog
from sqlalchemy import Row, delete, insert, select, update

from turnout.agents.tables import DEFAULT_EXAMPLES, Agent
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import TurnoutError
from turnout.core.jobs import Runner, Timing, TrainingJob
from turnout.core.redaction import redact
from turnout.llm.embeddings import Embeddings
from turnout.llm.encoder import Encoder, Vectors
from turnout.routing import learned
from turnout.routing.learned import Example, Source
from turnout.routing.tables import MAX_LESSON_CHARS, Lesson, StoredClassifier, StoredSuspect, StoredVector
from turnout.routing.training_process import train_apart
from turnout.workspaces.routing_state import RoutingState, count

WATCH_SECONDS = 0.25
_IN_USE = select(RoutingState).where(
    RoutingState.learning, RoutingState.version + RoutingState.edits + RoutingState.answers > 0
)
REST_SECONDS = 60  # before a training that stored nothing is started again
BATCH = 250  # rows handled between two turns of the event loop

Item = TypeVar("Item")
log = structlog.get_logger(__name__)


class Trainer:
    def __init__(self, db: Database, embeddings: Embeddings, runner: Runner, timing: Timing) -> None:
        self._db = db
        self._embeddings = embeddings
        self._runner = runner
        self._timing = timing
        self._started: dict[UUID, tuple[int, float]] = {}

    async def watch(self) -> None:
        """Start the trainings that are due. The workflow's id keeps them to one for each workspace."""
        while True:
            try:
                for state in await self._due():
                    version, at = self._started.get(state.workspace_id, (None, 0))
                    if version != state.version or time.monotonic() - at > REST_SECONDS:
                        job = TrainingJob(workspace_id=state.workspace_id, timing=self._timing)
                        if await self._runner.start_training(job):
                            self._started[state.workspace_id] = state.version, time.monotonic()
            except TurnoutError as error:
                log.debug("Training has to wait", because=str(error))
                await asyncio.sleep(self._timing.first_retry_seconds)
            await asyncio.sleep(WATCH_SECONDS)

    async def train(self, workspace_id: UUID) -> str:
        encoder = await self._embeddings.require()
        async with self._db.read() as session:
            before = await session.get_one(RoutingState, workspace_id)
        examples, lesson_ids = await self._examples(workspace_id)
        stored = None
        if any(example.route for example in examples):
            vectors = await self._vectors(workspace_id, encoder, [example.text for example in examples])
            content, found = await train_apart(examples, vectors, encoder.identity)
            suspects = [
                StoredSuspect(
                    lesson_id=lesson_ids[each.row],
                    rival_agent_id=int(each.rival) if each.rival else None,
                    lead=each.lead,
                )
                for each in found
            ]
            stored = StoredClassifier(workspace_id=workspace_id, content=content, suspects=suspects)
        async with self._db.write() as session:
            await count(
                session,
                workspace_id,
                edits=-before.edits,
                answers=-before.answers,
                version=int(bool(stored)),
            )
            facts = {"encoder": encoder.identity, "trained_on": len(examples), "trained_at": now()}
            await session.execute(update(RoutingState).filter_by(workspace_id=workspace_id).values(facts))
            if stored:
                await session.execute(delete(StoredClassifier).filter_by(workspace_id=workspace_id))
                session.add(stored)
        return f"Trained on {len(examples):,} examples"

    async def _due(self) -> list[RoutingState]:
        async with self._db.read() as session:
            states = (await session.scalars(_IN_USE)).all()
        # A workspace that only triages never loads the encoder.
        if not (states and (encoder := self._embeddings.if_ready())):
            return []
        return [
            state
            for state in states
            if learned.should_retrain(
                trained_on=state.trained_on,
                new_answers=state.answers,
                edits=state.edits + (state.encoder != encoder.identity),
                seconds_since=(now() - (state.trained_at or state.created_at)).total_seconds(),
            )
        ]

    async def _examples(self, workspace_id: UUID) -> tuple[list[Example], dict[int, int]]:
        """Those that training uses, and the lesson's id for each position that has an answer of the model's.

        The answers that it has no room for are forgotten.
        """
        examples, answer_ids = [], {}
        async with self._db.scan() as session:
            for agent in await session.scalars(Agent.of(workspace_id)):
                examples += await asyncio.to_thread(_given_with, agent)
            lessons = await session.stream(select(Lesson.__table__).filter_by(workspace_id=workspace_id))
            async for rows in lessons.partitions(BATCH):
                for row in rows:
                    if row.source == Source.MODEL:
                        answer_ids[len(examples)] = row.id
                    examples.append(_taught_by(row))
        kept = await asyncio.to_thread(learned.in_use, examples)
        for dropped in _batches([answer_ids[row] for row in answer_ids.keys() - set(kept)]):
            async with self._db.write() as session:  # one may have been reviewed since
                await session.execute(
                    delete(Lesson).filter_by(source=Source.MODEL).where(Lesson.id.in_(dropped))
                )
        ids = {place: answer_ids[row] for place, row in enumerate(kept) if row in answer_ids}
        return [examples[row] for row in kept], ids

    async def _vectors(self, workspace_id: UUID, encoder: Encoder, texts: list[str]) -> Vectors:
        keys = [hashlib.sha256(f"{encoder.identity} {text}".encode()).hexdigest()[:32] for text in texts]
        stored: dict[str, bytes] = {}
        ours = StoredVector.workspace_id == workspace_id
        async with self._db.scan() as session:
            rows = await session.stream(select(StoredVector.key, StoredVector.vector).where(ours))
            async for some in rows.partitions(BATCH):
                stored |= {row.key: row.vector for row in some}
        wanted = dict(zip(keys, texts, strict=True))
        # In order of length, so that each batch fills the encoder's own.
        for batch in _batches(sorted(wanted.keys() - stored.keys(), key=lambda key: len(wanted[key]))):
            vectors = await asyncio.to_thread(encoder.encode, [wanted[key] for key in batch])
            fresh = {key: vector.astype("<f2").tobytes() for key, vector in zip(batch, vectors, strict=True)}
            async with self._db.write() as session:
                values = [{"workspace_id": workspace_id, "key": key, "vector": fresh[key]} for key in batch]
                await session.execute(insert(StoredVector), values)
            stored |= fresh
        for unused in _batches(list(stored.keys() - wanted.keys())):
            async with self._db.write() as session:
                await session.execute(delete(StoredVector).where(ours, StoredVector.key.in_(unused)))
        return np.frombuffer(b"".join(map(stored.__getitem__, keys)), "<f2").reshape(len(keys), -1)


def _given_with(agent: Agent) -> list[Example]:
    route, at = str(agent.id), agent.created_at.timestamp()
    written = [Example(redact(text[:MAX_LESSON_CHARS]), route, Source.WRITTEN, at) for text in agent.examples]
    described = learned.describe(route, agent.name, agent.description, at=at)
    if not agent.is_default:
        return described + written
    # Its built-in examples count only as topics, so that it is not on probation and puts no other on it.
    inborn = [each for each in written if each.text in DEFAULT_EXAMPLES]
    added = [each for each in written if each.text not in DEFAULT_EXAMPLES]
    return [Example(each.text, route, Source.TOPIC, at) for each in described + inborn] + added


def _taught_by(lesson: Row[Any]) -> Example:
    route, previous = (str(id) if id else None for id in (lesson.agent_id, lesson.previous_agent_id))
    at = lesson.created_at.timestamp()
    return Example(lesson.text, route, Source(lesson.source), at, previous, lesson.last_reply or "")


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))
