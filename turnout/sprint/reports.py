"""A plan as CSV and as Markdown. Ticket text stays text in both."""

import csv
import io
import re
from collections.abc import Iterable

from turnout.core.markdown import one_line
from turnout.sprint.explain import Row, advice, rows
from turnout.sprint.models import Agent, Plan

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Also after a semicolon, where a spreadsheet set to that separator would start a new cell.
_FORMULA = re.compile(r"(^|;)(?=[ \"]*+[-=+@\uff1d\uff0b\uff0d\uff20])")


def printable(text: str) -> str:
    """One line, with nothing that a terminal would act on."""
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def headline(plan: Plan) -> str:
    total, flagged = len(plan.tickets), len(plan.result.flagged)
    unapproved = sum(
        len(ids) for agent, ids in plan.result.assignments.items() if not plan.config.approves(agent)
    )
    aside = f" ({unapproved:,} to an unapproved agent)" if unapproved else ""
    return (
        f"{_count(total)}: {total - flagged:,} assigned{aside}, {flagged:,} flagged. "
        f"Threshold {plan.threshold:f}."
    )


def installation_note(plan: Plan, agent: Agent) -> str:
    return (
        f"{agent} has {_count(len(plan.result.assignments[agent]))} but is not installed. "
        f"Install it so that {agent.config_file} is in the workspace root."
    )


def as_csv(plan: Plan) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(
        [
            "Ticket",
            "Summary",
            "Status",
            "Agent",
            "Confidence",
            "Reason",
            "Candidates",
            "Why",
            "Warnings",
            *Agent,
        ]
    )
    missing = plan.missing_agents()
    for ticket, detail, flag, why in rows(plan):
        agent = detail.assigned_agent
        warnings = {
            "not approved": agent and not plan.config.approves(agent),
            "not installed": agent in missing,
        }
        cells = [
            ticket.id,
            ticket.summary,
            detail.status,
            agent or "",
            f"{detail.confidence:.2f}",
            flag.reason if flag else "",
            " ".join(flag.candidates) if flag else "",
            why,
            ", ".join(warning for warning, applies in warnings.items() if applies),
            *(f"{detail.scores[each]:.2f}" for each in Agent),
        ]
        writer.writerow(_FORMULA.sub(r"\1'", printable(cell)) for cell in cells)
    return output.getvalue()


def by_agent(plan: Plan) -> dict[Agent | None, list[Row]]:
    """Only groups that have tickets. The flagged ones come last, under None."""
    groups: dict[Agent | None, list[Row]] = {agent: [] for agent in [*Agent, None]}
    for row in rows(plan):
        groups[row.detail.assigned_agent].append(row)
    return {agent: group for agent, group in groups.items() if group}


def as_markdown(plan: Plan) -> str:
    everything = by_agent(plan)
    flagged = everything.get(None)
    groups = {agent: group for agent, group in everything.items() if agent}
    unapproved = {agent: group for agent, group in groups.items() if not plan.config.approves(agent)}

    blocks = ["# Sprint plan", headline(plan)]
    if flagged:
        blocks += [f"## Flagged for review ({len(flagged):,})", _list(flagged), *map(_text, advice(plan))]
    if unapproved:
        blocks += [
            "## Governance warnings",
            "These agents are not in `approvedDomainAgents`. Review their tickets before work starts.",
        ]
        for agent, group in unapproved.items():
            blocks += [f"### {agent}, not approved ({len(group):,})", _list(group)]
    for agent, group in groups.items():
        if agent not in unapproved:
            blocks += [f"## {agent} ({len(group):,})", _list(group)]
    if missing := plan.missing_agents():
        blocks += [
            "## Installation notes",
            "\n".join(f"- {installation_note(plan, each)}" for each in missing),
        ]
    return "\n\n".join(blocks) + "\n"


def _list(group: Iterable[Row]) -> str:
    return "\n".join(
        f"- **{_text(ticket.id)}** {_text(ticket.summary)}".rstrip()
        + f"\n  - {detail.confidence:.2f}, {_text(why)}"
        for ticket, detail, _, why in group
    )


def _text(text: str) -> str:
    return one_line(printable(text))


def _count(tickets: int) -> str:
    return f"{tickets:,} ticket{'' if tickets == 1 else 's'}"
