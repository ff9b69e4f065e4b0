import asyncio
import random
from contextlib import suppress
from uuid import UUID

import structlog
from sqlalchemy import select

from turnout.core.db.database import Database
from turnout.core.envelope import RequestEnvelope
from turnout.core.errors import TurnoutError
from turnout.llm.embeddings import Embeddings
from turnout.llm.encoder import Encoder
from turnout.routing import learned
from turnout.routing.catalogue import Catalogue
from turnout.routing.learned import Classifier, Exchange
from turnout.routing.tables import StoredClassifier
from turnout.workspaces.routing_state import RoutingState

WAIT_SECONDS = 5  # for a first load, or for an embeddings endpoint; then the model is asked
MAX_EXAMPLES_IN_MEMORY = 50_000

log = structlog.get_logger(__name__)


def advise(
    classifier: Classifier | None,
    encoder: Encoder,
    catalogue: Catalogue,
    envelope: RequestEnvelope,
    audit_share: float,
    chance: random.Random | None = None,
) -> learned.Advice:
    routes = {str(id): candidate.name for id, candidate in catalogue.candidates.items()}
    text, previous = envelope.content, catalogue.previous(envelope)
    after = Exchange(str(previous), envelope.last_reply, envelope.previous_doubted) if previous else None
    vector = encoder.encode([text])[0]
    return learned.decide(
        classifier, text, vector, routes=routes, after=after, audit_share=audit_share, chance=chance
    )


class LearnedTier:
    """Serves each workspace's stored classifier. An older version answers while a newer one loads."""

    def __init__(self, db: Database, embeddings: Embeddings) -> None:
        self._db = db
        self._embeddings = embeddings
        self._loaded: dict[UUID, Classifier] = {}  # the least recently used first
        self._loading: dict[UUID, tuple[int, asyncio.Task[None]]] = {}

    async def consult(
        self, state: RoutingState, catalogue: Catalogue, envelope: RequestEnvelope, *, audit_share: float
    ) -> learned.Advice | None:
        """None if the tier is off, untrained or without its encoder."""
        if state.learning and state.version:
            with suppress(TimeoutError, TurnoutError):
                async with asyncio.timeout(WAIT_SECONDS):
                    return await self._consult(state, catalogue, envelope, audit_share)
        return None

    async def _consult(
        self, state: RoutingState, catalogue: Catalogue, envelope: RequestEnvelope, audit_share: float
    ) -> learned.Advice | None:
        encoder = await self._embeddings.require()
        classifier = await self._classifier(state)
        if classifier is None or classifier.encoder != encoder.identity:
            return None
        return await asyncio.to_thread(advise, classifier, encoder, catalogue, envelope, audit_share)

    async def _classifier(self, state: RoutingState) -> Classifier | None:
        workspace_id = state.workspace_id
        if workspace_id not in self._loading or self._loading[workspace_id][0] < state.version:
            self._loading[workspace_id] = state.version, asyncio.create_task(self._load(workspace_id))
        _, loading = self._loading[workspace_id]
        if not loading.done():
            # A small one takes milliseconds, and people expect to see their correction at once.
            await asyncio.wait([loading], timeout=0.02 if workspace_id in self._loaded else None)
        if classifier := self._loaded.pop(workspace_id, None):
            self._loaded[workspace_id] = classifier
        return classifier

    async def _load(self, workspace_id: UUID) -> None:
        try:
            async with self._db.read() as session:
                stored = select(StoredClassifier.content).filter_by(workspace_id=workspace_id)
                content = (await session.execute(stored)).scalar_one()
            self._loaded[workspace_id] = await asyncio.to_thread(Classifier.from_bytes, content)
        except TurnoutError as error:
            log.warning("A classifier could not be loaded", workspace=str(workspace_id), because=str(error))
            self._loading.pop(workspace_id, None)
        while sum(each.vectors_held for each in self._loaded.values()) > MAX_EXAMPLES_IN_MEMORY:
            oldest = next(iter(self._loaded))
            del self._loaded[oldest]
            self._loading.pop(oldest, None)
