"""The free tiers that read the message itself: conversation, cache, rules and learned.

They need no database, so `turnout eval routing` runs them as they are.
"""

from dataclasses import dataclass
from typing import Protocol

from turnout.core.envelope import CHAT_SOURCES, ChannelSource, RequestEnvelope
from turnout.routing.catalogue import Catalogue
from turnout.routing.decision import RoutingDecision, TierResult
from turnout.routing.intents import intent_of
from turnout.routing.learned import Action, Advice, Turn
from turnout.routing.rules import Wording


class Cache(Protocol):
    async def get(
        self, catalogue: Catalogue, content: str, source: str, *, counted: bool
    ) -> RoutingDecision | None: ...

    async def put(
        self, catalogue: Catalogue, content: str, source: str, decision: RoutingDecision
    ) -> None: ...


class Adviser(Protocol):
    async def __call__(
        self, catalogue: Catalogue, envelope: RequestEnvelope, *, audit_share: float
    ) -> Advice | None: ...


@dataclass(frozen=True)
class MessageTiers:
    cache: Cache
    consult: Adviser
    audit_share: float

    async def decide(
        self, catalogue: Catalogue, envelope: RequestEnvelope, *, trial: bool = False
    ) -> TierResult:
        """A `trial` leaves no trace, and is never audited."""
        previous = catalogue.previous(envelope)
        if previous and envelope.is_follow_up:
            reasoning = "A follow-up stays with the agent that answered last."
            stays = RoutingDecision.to("conversation", reasoning, agent_id=previous)
            return TierResult(stays.model_copy(update={"doubted": envelope.previous_doubted}))

        # A first message is encoded only if the cache and the rules leave it undecided.
        audit_share = 0 if trial else self.audit_share
        advice = await self.consult(catalogue, envelope, audit_share=audit_share) if previous else None
        turn = advice.turn if advice else None
        decision = None
        if turn != Turn.STAYS:
            decision = await self.cache.get(catalogue, envelope.content, envelope.source, counted=not trial)
        if decision and turn == Turn.UNSURE and decision.agent_id != previous:
            decision = None  # the same words may mean something else here
        # The model never sees messages that a rule routes, so it cannot teach that a keyword opens a subject.
        if decision := decision or by_rule(catalogue, envelope, by_keyword=turn == Turn.STAYS):
            return TierResult(decision)
        if not previous:
            advice = await self.consult(catalogue, envelope, audit_share=audit_share)
        return _by_learning(advice, catalogue, envelope)

    async def remember(
        self, catalogue: Catalogue, envelope: RequestEnvelope, answer: RoutingDecision, *, in_private: bool
    ) -> RoutingDecision:
        """Caches a confident answer of the model's. Returns it, marked if the examples contradict it."""
        if not answer.route_type or (answer.agent_id and answer.agent_id == envelope.previous_agent_id):
            return answer
        is_inherited = answer.agent_id and envelope.source in CHAT_SOURCES
        if is_inherited and (advice := await self.consult(catalogue, envelope, audit_share=0)):
            answer = answer.model_copy(update={"doubted": advice.doubts(str(answer.agent_id))})
        # The cache is shared by all users, and the model's reason may quote this person's conversation.
        shared = answer.model_copy(update={"reasoning": "It was in a conversation."} if in_private else {})
        await self.cache.put(catalogue, envelope.content, envelope.source, shared)
        return answer


def by_rule(
    catalogue: Catalogue, envelope: RequestEnvelope, *, by_keyword: bool = False
) -> RoutingDecision | None:
    if not (matchers := [each for each in catalogue.rules if each.rule.intent_keywords or not by_keyword]):
        return None
    wording, intent = Wording(envelope.content), intent_of(envelope.content)
    for matcher in matchers:
        if reasoning := matcher.reasoning(envelope.source, wording, intent):
            rule = matcher.rule
            return RoutingDecision.to(
                "rule", reasoning, agent_id=rule.target_agent_id, workflow_id=rule.target_workflow_id
            )
    return None


def _by_learning(advice: Advice | None, catalogue: Catalogue, envelope: RequestEnvelope) -> TierResult:
    if advice and advice.route and advice.action in (Action.ANSWER, Action.AUDIT):
        decision = RoutingDecision.to(
            "conversation" if advice.turn == Turn.STAYS else "learned",
            advice.reasoning,
            agent_id=int(advice.route),
            confidence=advice.confidence,
        )
        return TierResult(decision, final=advice.action == Action.ANSWER)
    # With only the default agent, a chat message goes to it anyway, and a ticket is never for it.
    if catalogue.candidates.keys() == {catalogue.default_agent_id} and envelope.source != ChannelSource.API:
        return TierResult(
            RoutingDecision.nowhere("No trigger or rule applies, and there are no agents to choose from.")
        )
    doubt = advice.reasoning if advice else ""
    return TierResult(RoutingDecision.nowhere(f"No trigger or rule applies. {doubt}".strip()), final=False)
