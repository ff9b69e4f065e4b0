from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from turnout.core.fields import View
from turnout.core.payloads import Tier

RouteType = Literal["agent", "workflow", "orchestrate"]
CountedAs = Literal[Tier, "ignored"]


class RoutingDecision(View):
    route_type: RouteType | None
    agent_id: int | None = None
    workflow_id: int | None = None
    target: str | None = Field(None, description="The agent's or workflow's name at the time.")
    confidence: float
    reasoning: str
    cached: bool = False
    fallback: bool = Field(False, description="No agent was chosen, so the last or the default one got it.")
    doubted: bool = Field(False, description="It may well be wrong, so the next turn does not inherit it.")
    intent_category: str = "GENERAL"
    tier: Tier

    @classmethod
    def to(
        cls,
        tier: Tier,
        reasoning: str,
        *,
        agent_id: int | None = None,
        workflow_id: int | None = None,
        confidence: float = 1,
    ) -> "RoutingDecision":
        return cls(
            route_type="agent" if agent_id else "workflow",
            agent_id=agent_id,
            workflow_id=None if agent_id else workflow_id,
            confidence=confidence,
            reasoning=reasoning,
            tier=tier,
        )

    @classmethod
    def nowhere(cls, reasoning: str) -> "RoutingDecision":
        return cls(route_type=None, confidence=0, reasoning=reasoning, tier="none")

    def counts_as(self, *, asked_model: bool, ignored: bool) -> CountedAs:
        """The tier that statistics count it under. A call was paid for even if it found no agent."""
        if ignored:
            return "ignored"
        return "llm" if asked_model else "none" if self.fallback else self.tier


@dataclass(frozen=True)
class TierResult:
    decision: RoutingDecision
    final: bool = True  # if not, the model is asked, and the decision stands only if that fails
    ignored: bool = False
