"""Why a ticket went where it did."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from turnout.sprint.changes import changes
from turnout.sprint.models import Agent, Detail, Flag, Model, Plan, Ticket, fold
from turnout.sprint.scoring import Score, Scorecard, Scorer, rounded, scored_labels

_MOST_NAMED = 5


class Signal(Model):
    share: float
    matched: list[str]


class Breakdown(Model):
    labels: Signal
    components: Signal
    type: Signal
    keywords: Signal
    total: float


class Explanation(Model):
    ticket: Ticket
    assigned_agent: Agent | None
    outcome: str
    agents: dict[Agent, Breakdown]
    changes: list[str]


def explain(plan: Plan, ticket_id: str) -> Explanation:
    ticket = plan.ticket(ticket_id)
    card = Scorer(plan.config, plan.threshold).judge(ticket)
    outcome = _outcome(card, plan.threshold)
    agent = plan.settled.get(ticket.id, card.agent)
    if ticket.id in plan.settled:
        outcome += f" A person then gave it to {agent}."
    if agent and not plan.config.approves(agent):
        outcome += " That agent is not in approvedDomainAgents."
    return Explanation(
        ticket=ticket,
        assigned_agent=agent,
        outcome=outcome,
        agents={each: _breakdown(ticket, card.scores[each]) for each in Agent},
        changes=changes(ticket, card, plan.config, plan.threshold),
    )


class Row(NamedTuple):
    """A ticket as every report shows it."""

    ticket: Ticket
    detail: Detail
    flag: Flag | None
    why: str


def rows(plan: Plan) -> Iterator[Row]:
    scorer = Scorer(plan.config, plan.threshold)
    flags = {flag.ticket_id: flag for flag in plan.result.flagged}
    for ticket, detail in zip(plan.tickets, plan.result.routing_details, strict=True):
        why = "settled by a person" if ticket.id in plan.settled else _why(ticket, scorer.judge(ticket))
        yield Row(ticket, detail, flags.get(ticket.id), why)


def advice(plan: Plan) -> list[str]:
    """What keeps the flagged tickets from scoring, where the cause is not any one ticket."""
    flagged_ids = {flag.ticket_id for flag in plan.result.flagged}
    flagged = [ticket for ticket in plan.tickets if ticket.id in flagged_ids]
    names = [[*scored_labels(ticket), *ticket.components] for ticket in flagged]
    scorer = Scorer(plan.config, plan.threshold)
    counts = Counter(name for each in names for name in dict.fromkeys(map(fold, each)))
    unknown = [f"{name} ({count})" for name, count in counts.most_common() if not scorer.knows(name)]
    notes = []
    if (bare := names.count([])) and plan.threshold > Decimal("0.3"):
        notes.append(
            f"No label and no component on {bare} of the {len(flagged)} flagged: "
            "the type and the description alone score 0.30 at most."
        )
    if unknown:
        notes.append(f"Labels and components of flagged tickets that no agent claims: {_some(unknown)}.")
    return notes


def _breakdown(ticket: Ticket, score: Score) -> Breakdown:
    shares = score.shares
    return Breakdown(
        labels=Signal(share=rounded(shares.labels), matched=score.labels),
        components=Signal(share=rounded(shares.components), matched=score.components),
        type=Signal(share=rounded(shares.type), matched=[ticket.type] if shares.type else []),
        keywords=Signal(share=rounded(shares.keywords), matched=score.keywords),
        total=rounded(shares.total),
    )


def _outcome(card: Scorecard, threshold: Decimal) -> str:
    top = _beside(card.top, threshold)
    if card.agent:
        return f"Assigned to {card.agent}: {top} meets the threshold of {threshold:f}."
    if len(card.leaders) == 1:
        return f"Flagged: {card.leaders[0]} leads with {top}, under the threshold of {threshold:f}."
    if not card.top:
        return "Flagged: nothing on the ticket matches any agent, so all five tie at 0."
    return f"Flagged: {' and '.join(card.leaders)} tie at {top}."


def _beside(score: Fraction, threshold: Decimal) -> str:
    """With the digits that it takes to show which side of the threshold the score is on."""
    places = 2
    while places < 12 and (rounded(score, places) >= float(threshold)) != (score >= Fraction(threshold)):
        places += 1
    return f"{rounded(score, places):.{places}f}"


def _why(ticket: Ticket, card: Scorecard) -> str:
    if not card.top:
        return "nothing matches"
    if len(card.leaders) > 1:
        tied = [f"{agent.domain} ({_evidence(ticket, card.scores[agent])})" for agent in card.leaders]
        return f"tie: {' and '.join(tied)}"
    evidence = _evidence(ticket, card.scores[card.leaders[0]])
    return evidence if card.agent else f"low confidence: {card.leaders[0].domain} ({evidence})"


def _evidence(ticket: Ticket, score: Score) -> str:
    signals = [
        ("label", score.labels, len(scored_labels(ticket))),
        ("component", score.components, len(ticket.components)),
        ("type", [ticket.type] if score.shares.type else [], 0),
        ("keyword", score.keywords[:1], 0),  # further ones add nothing
    ]
    return "; ".join(
        f"{signal} {_some(hits)}" + (f", {len(hits)} of {total}" if len(hits) < total else "")
        for signal, hits, total in signals
        if hits
    )


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
