"""Every tier that costs no model call, in order. The first that applies decides."""

from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.envelope import ChannelSource, RequestEnvelope
from turnout.core.roles.feed import types_of
from turnout.routing.cache import RoutingCache
from turnout.routing.catalogue import Catalogue
from turnout.routing.decision import RoutingDecision
from turnout.routing.intents import intent_of
from turnout.routing.learned import Action
from turnout.routing.learned_tier import LearnedTier
from turnout.routing.lessons import corrected_agent
from turnout.routing.rules import Wording
from turnout.routing.subscriptions import matching_trigger, triggers_for, why_unwanted
from turnout.workspaces.routing_state import RoutingState


@dataclass(frozen=True)
class TierResult:
    decision: RoutingDecision
    final: bool = True  # if not, the model is asked, and the decision stands only if that fails
    ignored: bool = False


class FreeTiers:
    def __init__(self, cache: RoutingCache, learned: LearnedTier, audit_share: float) -> None:
        self._cache = cache
        self._learned = learned
        self._audit_share = audit_share

    async def decide(
        self,
        session: AsyncSession,
        state: RoutingState,
        catalogue: Catalogue,
        envelope: RequestEnvelope,
        *,
        trial: bool = False,
    ) -> TierResult:
        """A `trial` leaves no trace, and is never audited."""
        if decision := _override(envelope):
            return TierResult(decision)
        if result := await _subscription(session, envelope):
            return result
        decision = await _correction(session, envelope) or _conversation(catalogue, envelope)
        await session.close()  # what follows may wait, and needs no database
        decision = (
            decision
            or await self._cache.get(catalogue, envelope.content, envelope.source, counted=not trial)
            or by_rule(catalogue, envelope)
        )
        return (
            TierResult(decision) if decision else await self._by_learning(state, catalogue, envelope, trial)
        )

    async def _by_learning(
        self, state: RoutingState, catalogue: Catalogue, envelope: RequestEnvelope, trial: bool
    ) -> TierResult:
        audit_share = 0 if trial else self._audit_share
        guess = await self._learned.consult(state, catalogue, envelope.content, audit_share=audit_share)
        if guess and guess.route and guess.action in (Action.ANSWER, Action.AUDIT):
            decision = RoutingDecision.to(
                "learned", guess.reasoning, agent_id=int(guess.route), confidence=guess.confidence
            )
            return TierResult(decision, final=guess.action == Action.ANSWER)
        # With only the default agent, a chat message goes to it anyway, and a ticket is never for it.
        if len(catalogue.candidates) == 1 and envelope.source != ChannelSource.API:
            return TierResult(
                RoutingDecision.nowhere("No trigger or rule applies, and there are no agents to choose from.")
            )
        doubt = guess.reasoning if guess else ""
        return TierResult(
            RoutingDecision.nowhere(f"No trigger or rule applies. {doubt}".strip()), final=False
        )


def _override(envelope: RequestEnvelope) -> RoutingDecision | None:
    agent_id, workflow_id = envelope.override_agent_id, envelope.override_workflow_id
    if not (agent_id or workflow_id):
        return None
    return RoutingDecision.to(
        "override", "The sender chose the destination.", agent_id=agent_id, workflow_id=workflow_id
    )


async def _subscription(session: AsyncSession, envelope: RequestEnvelope) -> TierResult | None:
    if not (triggers := await triggers_for(session, envelope)):
        return None
    types = types_of(envelope.metadata)
    if trigger := matching_trigger(triggers, types):
        reasoning = f"Trigger {trigger.id} takes new tickets of project {trigger.project_key}."
        return TierResult(
            RoutingDecision.to("rule", reasoning, agent_id=trigger.agent_id, workflow_id=trigger.workflow_id)
        )
    return TierResult(RoutingDecision.nowhere(why_unwanted(triggers, types)), ignored=True)


async def _correction(session: AsyncSession, envelope: RequestEnvelope) -> RoutingDecision | None:
    if agent_id := await corrected_agent(session, envelope.workspace_id, envelope.content):
        return RoutingDecision.to(
            "correction", "People corrected this message's route more than once.", agent_id=agent_id
        )
    return None


def _conversation(catalogue: Catalogue, envelope: RequestEnvelope) -> RoutingDecision | None:
    if envelope.is_follow_up and envelope.previous_agent_id in catalogue.agent_names:
        reasoning = "A follow-up stays with the agent that answered last."
        return RoutingDecision.to("conversation", reasoning, agent_id=envelope.previous_agent_id)
    return None


def by_rule(catalogue: Catalogue, envelope: RequestEnvelope) -> RoutingDecision | None:
    if not catalogue.rules:
        return None
    wording, intent = Wording(envelope.content), intent_of(envelope.content)
    for matcher in catalogue.rules:
        if reasoning := matcher.reasoning(envelope.source, wording, intent):
            rule = matcher.rule
            return RoutingDecision.to(
                "rule", reasoning, agent_id=rule.target_agent_id, workflow_id=rule.target_workflow_id
            )
    return None
