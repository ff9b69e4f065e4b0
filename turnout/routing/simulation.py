"""A workspace in memory: the tiers and the training that serve requests, before a simulated model tier."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self
from uuid import UUID

import numpy as np

from turnout.core.caller import RequestUser
from turnout.core.envelope import ChannelSource, RequestEnvelope
from turnout.core.payloads import Tier
from turnout.llm.encoder import MAX_TOKENS, Encoder, Vectors
from turnout.routing import learned
from turnout.routing.alike import normalise
from turnout.routing.catalogue import Candidate, Catalogue
from turnout.routing.decision import RoutingDecision
from turnout.routing.follow_ups import after_reply
from turnout.routing.labelled import Labelled
from turnout.routing.learned import Advice, Classifier, Example, Source
from turnout.routing.learned_tier import advise
from turnout.routing.message_tiers import MessageTiers

Teacher = Callable[[Labelled], str | None]

_WORKSPACE = UUID(int=0)
_SENDER = RequestUser(id="simulation", auth_type="api_key")


@dataclass(frozen=True, slots=True)
class Outcome:
    text: str
    expected: str | None
    route: str | None
    tier: Tier
    confidence: float

    @property
    def right(self) -> bool:
        return self.route == self.expected

    @property
    def local(self) -> bool:
        return self.tier != "llm"


class Remembering:
    """An encoder that encodes each text once."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.name, self.identity, self.dimensions = encoder.name, encoder.identity, encoder.dimensions
        self._known: dict[str, Vectors] = {}

    def encode(self, texts: Sequence[str], *, max_tokens: int = MAX_TOKENS) -> Vectors:
        if new := list(dict.fromkeys(text for text in texts if text not in self._known)):
            self._known.update(zip(new, self.encoder.encode(new, max_tokens=max_tokens), strict=True))
        return np.array([self._known[text] for text in texts])


@dataclass
class _Cache:
    is_on: bool
    entries: dict[str, RoutingDecision] = field(default_factory=dict)

    async def get(
        self, catalogue: Catalogue, content: str, source: str, *, counted: bool
    ) -> RoutingDecision | None:
        return self.entries.get(normalise(content))

    async def put(self, catalogue: Catalogue, content: str, source: str, decision: RoutingDecision) -> None:
        if self.is_on:
            self.entries[normalise(content)] = decision.model_copy(update={"tier": "cache"})


class SimulatedWorkspace:
    """Training takes no time. Its examples name routes by id, as a real workspace's do."""

    def __init__(
        self,
        encoder: Encoder,
        teacher: Teacher,
        chance: random.Random,
        *,
        caches: bool,
        source: ChannelSource = ChannelSource.CHATBOT,
    ) -> None:
        self.examples: list[Example] = []
        self.classifier: Classifier | None = None
        self.ids: dict[str | None, int] = {}
        self.catalogue = Catalogue(
            _WORKSPACE, 0, {}, default_agent_id=0, agent_names={}, workflow_names={}, triage_id=0, rules=[]
        )
        self.tiers = MessageTiers(_Cache(caches), self._consult, learned.AUDIT_SHARE)
        self._encoder = Remembering(encoder)
        self._teacher = teacher
        self._chance = chance
        self._source = source
        self._trained_on = self._new_answers = 0

    @classmethod
    def taught_at_random(
        cls,
        encoder: Encoder,
        messages: Sequence[Labelled],
        accuracy: float,
        seed: int,
        *,
        in_chat: bool = True,
    ) -> Self:
        """Its errors are uniformly random, and can be "no route" only if some message has none."""
        chance = random.Random(f"workspace {seed}")
        no_route = [None] if any(message.route is None for message in messages) else []

        def teacher(message: Labelled) -> str | None:
            if chance.random() < accuracy:
                return message.route
            wrong = [route for route in (*no_route, *workspace.ids) if route != message.route]
            return chance.choice(wrong or [None])

        source = ChannelSource.CHATBOT if in_chat else ChannelSource.API
        workspace: Self = cls(encoder, teacher, chance, caches=in_chat, source=source)
        return workspace

    def add_routes(self, descriptions: dict[str, str]) -> None:
        candidates, at = dict(self.catalogue.candidates), len(self.examples)
        for name, description in descriptions.items():
            id = self.ids[name] = len(self.ids) + 1
            candidates[id] = Candidate(id, name, description)
            self.examples += learned.describe(str(id), name, description, at=at)
        names = {id: each.name for id, each in candidates.items()}
        self.catalogue = replace(self.catalogue, candidates=candidates, agent_names=names)
        self.train()

    async def play(self, conversation: Sequence[Labelled]) -> list[Outcome]:
        outcomes, decision, reply = [], None, ""
        for turn in conversation:
            envelope = RequestEnvelope(
                source=self._source, content=turn.text, user=_SENDER, workspace_id=_WORKSPACE
            )
            if decision:
                envelope = after_reply(envelope, decision.agent_id, reply, doubted=decision.doubted)
            result = await self.tiers.decide(self.catalogue, envelope)
            decision = result.decision if result.final else await self._ask_model(envelope, turn)
            route, reply = self.catalogue.agent_names.get(decision.agent_id or 0), turn.reply
            tier = decision.tier if result.final else "llm"
            outcomes.append(Outcome(turn.text, turn.route, route, tier, decision.confidence))
        return outcomes

    def train(self) -> None:
        vectors = self._encoder.encode([example.text for example in self.examples])
        self.classifier = learned.train(self.examples, vectors, encoder=self._encoder.identity)
        self._trained_on, self._new_answers = len(learned.in_use(self.examples)), 0

    async def _consult(
        self, catalogue: Catalogue, envelope: RequestEnvelope, *, audit_share: float
    ) -> Advice | None:
        return advise(self.classifier, self._encoder, catalogue, envelope, audit_share, self._chance)

    async def _ask_model(self, envelope: RequestEnvelope, turn: Labelled) -> RoutingDecision:
        agent_id = self.ids.get(self._teacher(turn))
        answer = RoutingDecision.to("llm", "", agent_id=agent_id) if agent_id else RoutingDecision.nowhere("")
        answer = await self.tiers.remember(self.catalogue, envelope, answer, in_private=True)
        route, previous = (str(id) if id else None for id in (agent_id, envelope.previous_agent_id))
        at = len(self.examples)
        self.examples.append(Example(turn.text, route, Source.MODEL, at, previous, envelope.last_reply))
        self._new_answers += 1
        if learned.should_retrain(trained_on=self._trained_on, new_answers=self._new_answers):
            self.train()
        return answer
