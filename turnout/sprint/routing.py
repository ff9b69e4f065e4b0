"""From tickets to a plan, and a person's choices for the tickets that it flags."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from pathlib import Path

from turnout.core.errors import Conflict, Invalid, TooLarge
from turnout.sprint.models import (
    DEFAULT_THRESHOLD,
    MAX_TICKETS,
    Agent,
    Config,
    Detail,
    Flag,
    Plan,
    Result,
    Ticket,
    fold,
)
from turnout.sprint.scoring import Scorecard, Scorer, rounded


def route(
    tickets: Sequence[Ticket],
    config: Config,
    *,
    installed: Collection[Agent],
    threshold: Decimal = DEFAULT_THRESHOLD,
) -> Plan:
    """Pure. A ticket's outcome depends on no other ticket, and every list keeps the tickets' order."""
    _check(tickets, threshold)
    scorer = Scorer(config, threshold)
    details, flags = [], []
    for ticket in tickets:
        card = scorer.judge(ticket)
        details.append(_detail(ticket, card))
        if card.agent is None:
            flags.append(_flag(ticket, card))
    return Plan(
        tickets=list(tickets),
        config=config,
        threshold=threshold,
        installed=[agent for agent in Agent if agent in installed],
        result=_result(details, flags, config, installed),
    )


def settle(plan: Plan, ticket_id: str, agent: Agent) -> Plan:
    """Pure. A new plan in which a flagged ticket goes to `agent`. The choice can be repeated or changed."""
    ticket_id = plan.ticket(ticket_id).id
    details = list(plan.result.routing_details)
    index, detail = next(each for each in enumerate(details) if each[1].ticket_id == ticket_id)
    if detail.assigned_agent and ticket_id not in plan.settled:
        raise Conflict(f"{ticket_id!r} is not flagged: its score assigned it to {detail.assigned_agent}.")
    details[index] = detail.model_copy(
        update={"status": "assigned", "assigned_agent": agent, "confidence": detail.scores[agent]}
    )
    flags = [flag for flag in plan.result.flagged if flag.ticket_id != ticket_id]
    result = _result(details, flags, plan.config, plan.installed)
    return plan.model_copy(update={"result": result, "settled": plan.settled | {ticket_id: agent}})


def installed_agents(root: Path) -> list[Agent]:
    try:
        names = {entry.name for entry in root.iterdir() if entry.name.endswith(".json") and entry.is_file()}
    except OSError as error:
        raise Invalid(f"Cannot look for installed agents in {root}: {error.strerror}.") from error
    return [agent for agent in Agent if agent.config_file in names]


def _check(tickets: Sequence[Ticket], threshold: Decimal) -> None:
    if not (threshold.is_finite() and 0 <= threshold <= 1):
        raise Invalid(f"The confidence threshold {threshold} is outside 0 to 1.")
    if len(tickets) > MAX_TICKETS:
        raise TooLarge(f"There are {len(tickets):,} tickets, and the limit is {MAX_TICKETS:,}.")
    first_seen: dict[str, int] = {}
    for number, ticket in enumerate(tickets, 1):
        if (first := first_seen.setdefault(fold(ticket.id), number)) != number:
            raise Invalid(f"Ticket {number}: duplicate id {ticket.id!r}, first used by ticket {first}.")


def _detail(ticket: Ticket, card: Scorecard) -> Detail:
    return Detail(
        ticket_id=ticket.id,
        status="assigned" if card.agent else "flagged",
        assigned_agent=card.agent,
        confidence=rounded(card.top),
        scores={agent: rounded(score.shares.total) for agent, score in card.scores.items()},
    )


def _flag(ticket: Ticket, card: Scorecard) -> Flag:
    is_tie = len(card.leaders) > 1
    return Flag(
        ticket_id=ticket.id,
        reason="tie" if is_tie else "low-confidence",
        top_score=rounded(card.top),
        top_agent=None if is_tie else card.leaders[0],
        candidates=card.leaders,
    )


def _result(details: list[Detail], flags: list[Flag], config: Config, installed: Collection[Agent]) -> Result:
    assignments = {
        agent: [detail.ticket_id for detail in details if detail.assigned_agent is agent] for agent in Agent
    }
    governance = [
        f"GOVERNANCE: ticket {detail.ticket_id} routed to {detail.assigned_agent} "
        "which is not in approvedDomainAgents. Human review recommended."
        for detail in details
        if detail.assigned_agent and not config.approves(detail.assigned_agent)
    ]
    installation = [
        f"WARNING: {agent} has {len(ids)} ticket(s) assigned but does not appear to be installed "
        f"(expected config file: {agent.config_file}). The plan file will include an installation note."
        for agent, ids in assignments.items()
        if ids and agent not in installed
    ]
    return Result(
        assignments=assignments, flagged=flags, routing_details=details, warnings=governance + installation
    )
