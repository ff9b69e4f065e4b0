"""What Turnout says in a pull request, in GitHub's Markdown."""

from textwrap import shorten

from turnout.core import markdown
from turnout.llm.ledger import Usage
from turnout.testbed import proof_text
from turnout.testbed.proof import Proof
from turnout.triage.attempt import stored
from turnout.triage.conventions import fill_template
from turnout.triage.records import Plan, Ticket
from turnout.triage.tables import Run


def subject_of(run: Run) -> str:
    ticket = stored(run.ticket)
    return markdown.defuse(shorten(f"{ticket.key}: {ticket.summary}", 200, placeholder="…"))


def pull_title(run: Run) -> str:
    return subject_of(run) + ("" if stored(run.proof).status == "proven" else " [unproven]")


def pull_body(run: Run, usage: Usage) -> str:
    signature = f"<sub>Written by a model for Turnout, attempt {run.attempt}: {usage}. {run.marker}</sub>"
    text = explanation(stored(run.ticket), stored(run.plan), run.proof, run.conventions.pull_template)
    return f"{text}\n\n{signature}"


def explanation(ticket: Ticket, plan: Plan, proof: Proof | None, template: str = "") -> str:
    name = markdown.link(ticket.key, ticket.url) if ticket.url else markdown.text(ticket.key)
    unread = f"Attachments that could not be read: {'; '.join(ticket.unread)}" if ticket.unread else ""
    sections = {"Cause": markdown.text(plan.cause), "Change": markdown.text(plan.change)}
    parts = [
        proof_text.warnings(proof) if proof else "",
        f"Ticket {name}: {markdown.text(ticket.summary)}",
        markdown.text(unread),
        fill_template(template, sections | ({"Tests": proof_text.evidence(proof)} if proof else {})),
    ]
    return "\n\n".join(filter(None, parts))
