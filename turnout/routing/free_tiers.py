"""Every tier that costs no model call, in order. The first that applies decides."""

from functools import partial

from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.envelope import RequestEnvelope
from turnout.core.roles.feed import types_of
from turnout.routing.cache import RoutingCache
from turnout.routing.catalogue import Catalogue
from turnout.routing.corrections import by_correction
from turnout.routing.decision import RoutingDecision, TierResult
from turnout.routing.learned_tier import LearnedTier
from turnout.routing.message_tiers import MessageTiers
from turnout.routing.subscriptions import matching_trigger, triggers_for, why_unwanted
from turnout.workspaces.routing_state import RoutingState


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
        if decision := await by_correction(session, envelope):
            return TierResult(decision)
        await session.close()  # what follows may wait, and needs no database
        return await self.by_message(state).decide(catalogue, envelope, trial=trial)

    def by_message(self, state: RoutingState) -> MessageTiers:
        return MessageTiers(self._cache, partial(self._learned.consult, state), self._audit_share)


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
