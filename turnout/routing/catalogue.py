from dataclasses import dataclass
from uuid import UUID

from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import defer

from turnout.agents.tables import BUG_TRIAGE, Agent, Workflow
from turnout.core.envelope import RequestEnvelope
from turnout.routing.rules import Matcher, RuleView
from turnout.routing.tables import RULE_ORDER, Rule
from turnout.workspaces.routing_state import RoutingState


@dataclass(frozen=True)
class Candidate:
    id: int
    name: str
    description: str


@dataclass(frozen=True)
class Catalogue:
    """A snapshot of a workspace's agents, recipes and rules. Any change to them starts a new generation."""

    workspace_id: UUID
    generation: int
    candidates: dict[int, Candidate]  # the agents that the learned and model tiers choose from
    default_agent_id: int
    agent_names: dict[int, str]
    workflow_names: dict[int, str]
    triage_id: int
    rules: list[Matcher]

    def previous(self, envelope: RequestEnvelope) -> int | None:
        """The agent that answered last in the conversation, unless it has been deleted."""
        return envelope.previous_agent_id if envelope.previous_agent_id in self.candidates else None


class Catalogues:
    """Each process keeps the current one, so that a decision reads no agents and no rules."""

    def __init__(self) -> None:
        self._latest: dict[UUID, Catalogue] = {}

    async def of(self, session: AsyncSession, state: RoutingState) -> Catalogue:
        known = self._latest.get(state.workspace_id)
        if known is None or known.generation < state.generation:
            known = self._latest[state.workspace_id] = await _read(session, state)
        return known


async def _read(session: AsyncSession, state: RoutingState) -> Catalogue:
    workspace_id = state.workspace_id
    without_examples = Agent.of(workspace_id).options(defer(Agent.examples)).order_by(Agent.id)
    agents = (await session.scalars(without_examples)).all()
    workflows = (await session.scalars(Workflow.of(workspace_id))).all()
    rules = await session.scalars(Rule.of(workspace_id).order_by(*RULE_ORDER))
    return Catalogue(
        workspace_id=workspace_id,
        generation=state.generation,
        candidates={each.id: Candidate(each.id, each.name, each.description) for each in agents},
        default_agent_id=next(each.id for each in agents if each.is_default),
        agent_names={each.id: each.name for each in agents},
        workflow_names={each.id: each.name for each in workflows},
        triage_id=next(each.id for each in workflows if each.slug == BUG_TRIAGE),
        rules=[Matcher(RuleView.model_validate(rule)) for rule in rules],
    )
