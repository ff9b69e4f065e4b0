"""A sprint plan for the terminal. Rich's tables take a millisecond a row, so these are laid out here."""

import shutil
import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size
from typer import style

from turnout.sprint.explain import Explanation, Row, advice
from turnout.sprint.models import Plan
from turnout.sprint.reports import by_agent, headline, installation_note, printable

_WIDEST_ID = 24
_NARROWEST = 60


def overview(plan: Plan) -> str:
    width = _width()
    groups = by_agent(plan)
    id_width = min(max((cell_len(ticket.id) for ticket in plan.tickets), default=0), _WIDEST_ID)
    id_width = max(id_width, len("Ticket"))
    summary_width = (width - id_width - 13) * 9 // 20
    heading = f"  {'Ticket':{id_width}}  Score  {'Summary':{summary_width}}  Why"

    lines = [style(heading, dim=True)] if groups else []
    for agent, group in groups.items():
        if agent is None:
            title, colour = "Flagged: these need a person", "yellow"
        elif plan.config.approves(agent):
            title, colour = agent, "green"
        else:
            title, colour = f"{agent}, NOT APPROVED: review these", "red"
        lines.append(style(f"{title} ({len(group):,})", fg=colour, bold=True))
        for row in group:
            lines += _row(row, id_width, summary_width, width)
        lines.append("")
    lines.append(style(headline(plan), bold=True))
    notes = [*(installation_note(plan, agent) for agent in plan.missing_agents()), *advice(plan)]
    if plan.result.flagged:
        notes.append("To see what would assign a flagged ticket, add --explain KEY.")
    for note in notes:
        lines += _wrapped(note, width, "- ")
    return "\n".join(lines) + "\n"


def explanation(explained: Explanation) -> str:
    width, ticket = _width(), explained.ticket
    lines = [style(line, bold=True) for line in _wrapped(f"{ticket.id}: {ticket.summary}".strip(": "), width)]
    facts = {"Type": [ticket.type], "Labels": ticket.labels, "Components": ticket.components}
    for name, values in facts.items():
        lines += _wrapped(", ".join(values) or "(none)", width, f"  {name:12}")
    colour = "green" if explained.assigned_agent else "yellow"
    lines += ["", *(style(line, fg=colour) for line in _wrapped(explained.outcome, width)), ""]

    lines.append(style(f"  {'Agent':21}  Labels  Components  Type  Keywords  Total", dim=True))
    lines.append(style(f"  {'(at most)':21}    0.40        0.30  0.20      0.10   1.00", dim=True))
    for agent, each in sorted(explained.agents.items(), key=lambda item: -item[1].total):
        lines.append(
            f"  {agent:21}  {each.labels.share:6.2f}  {each.components.share:10.2f}  "
            f"{each.type.share:4.2f}  {each.keywords.share:8.2f}  {each.total:5.2f}"
        )
        signals = {
            "label": each.labels,
            "component": each.components,
            "type": each.type,
            "keyword": each.keywords,
        }
        matched = "; ".join(
            f"{name} {', '.join(its.matched)}" for name, its in signals.items() if its.matched
        )
        lines += [style(line, dim=True) for line in _wrapped(matched, width, "    ")]

    lines += ["", style("What would change it", bold=True)]
    for change in explained.changes or ["No small change to the ticket or the threshold would."]:
        lines += _wrapped(change, width, "  - ")
    return "\n".join(lines) + "\n"


def _row(row: Row, id_width: int, summary_width: int, width: int) -> Iterator[str]:
    ticket_id, summary = printable(row.ticket.id), printable(row.ticket.summary)
    if cell_len(summary) > summary_width:
        summary = set_cell_size(summary, summary_width - 1) + "…"
    padding = " " * (id_width - cell_len(ticket_id))  # an id is never cut
    start = f"  {ticket_id}{padding}  {row.detail.confidence:5.2f}  {set_cell_size(summary, summary_width)}  "
    indent = id_width + summary_width + 13
    for number, line in enumerate(_wrapped(row.why, width - indent)):
        yield (" " * indent if number else start) + line


def _wrapped(text: str, width: int, lead: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text), width, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )


def _width() -> int:
    return max(shutil.get_terminal_size((120, 24)).columns, _NARROWEST)
