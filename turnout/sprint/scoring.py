"""The four signals and the decision, in exact fractions: 0.4 + 0.2 must meet 0.6, and equal scores tie."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from turnout.sprint.models import MAX_TERMS, Agent, Config, Ticket, fold

BOOSTED_TYPES = {
    Agent.DEVOPS: ("Infrastructure", "DevOps", "Deployment"),
    Agent.SECURITY: ("Security", "Vulnerability"),
    Agent.DB: ("Database", "Schema", "Migration"),
}
_AGENT_OF_TYPE = {fold(name): agent for agent, names in BOOSTED_TYPES.items() for name in names}
_OWN_LABELS = {agent.jira_label for agent in Agent}


class Shares(NamedTuple):
    labels: Fraction
    components: Fraction
    type: Fraction
    keywords: Fraction
    total: Fraction


@dataclass(frozen=True, slots=True)
class Score:
    """The parts of a ticket that match one agent, and their score."""

    labels: list[str]
    components: list[str]
    keywords: list[str]
    shares: Shares


@dataclass(frozen=True, slots=True)
class Scorecard:
    scores: dict[Agent, Score]
    top: Fraction
    leaders: list[Agent]
    agent: Agent | None


class Scorer:
    def __init__(self, config: Config, threshold: Decimal) -> None:
        self._threshold = Fraction(threshold)
        self._terms = {
            agent: dict.fromkeys(filter(None, map(fold, config.label_mappings.get(agent, []))))
            for agent in Agent
        }

    def judge(self, ticket: Ticket) -> Scorecard:
        labels = [(label, fold(label)) for label in scored_labels(ticket)]
        components = [(component, fold(component)) for component in ticket.components]
        boosted = _AGENT_OF_TYPE.get(fold(ticket.type))
        description = fold(ticket.description)

        scores = {}
        for agent, terms in self._terms.items():
            label_hits = [label for label, folded in labels if folded in terms]
            component_hits = [component for component, folded in components if folded in terms]
            keywords = [term for term in terms if term in description and _whole(term).search(description)]
            shares = _shares(
                (len(label_hits), len(labels)),
                (len(component_hits), len(components)),
                boosted is agent,
                bool(keywords),
            )
            scores[agent] = Score(label_hits, component_hits, keywords, shares)

        top = max(score.shares.total for score in scores.values())
        leaders = [agent for agent, score in scores.items() if score.shares.total == top]
        is_clear = len(leaders) == 1 and top >= self._threshold
        return Scorecard(scores, top, leaders, leaders[0] if is_clear else None)

    def knows(self, name: str) -> bool:
        return any(fold(name) in terms for terms in self._terms.values())


def scored_labels(ticket: Ticket) -> list[str]:
    """Without the label that we wrote back, which would dilute the others on the next run."""
    return [label for label in ticket.labels if label not in _OWN_LABELS]


def rounded(score: Fraction, places: int = 2) -> float:
    """For display only. Halves go up."""
    scale: int = 10**places
    return (2 * scale * score.numerator + score.denominator) // (2 * score.denominator) / scale


@lru_cache(maxsize=4096)  # fractions are slow, and a sprint has few different counts
def _shares(labels: tuple[int, int], components: tuple[int, int], boosted: bool, keyword: bool) -> Shares:
    signals = (
        Fraction("0.4") * labels[0] / max(labels[1], 1),
        Fraction("0.3") * components[0] / max(components[1], 1),
        Fraction("0.2") * boosted,
        Fraction("0.1") * keyword,  # each is worth 0.1, and 0.1 is also the cap
    )
    return Shares(*signals, total=sum(signals, Fraction(0)))


@lru_cache(maxsize=len(Agent) * MAX_TERMS)
def _whole(term: str) -> re.Pattern[str]:
    r"""`\b` would miss `c++` and `.net`, and find `c` in `c++` and `c#`."""
    literal = re.escape(term)
    # Looking behind only after the literal lets the engine skip ahead to it.
    return re.compile(rf"{literal}(?<!\w{literal})(?!\w|\+\+|#(?!\w))")
