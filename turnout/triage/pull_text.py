"""What Turnout says in a pull request, in GitHub's Markdown."""

from textwrap import shorten

from turnout.clients import markdown
from turnout.triage.attempt import stored
from turnout.triage.records import Plan, Ticket
from turnout.triage.tables import Run
from turnout.usage.ledger import Usage

NOT_TESTED = "This change is not tested: it was only checked for syntax."


def pull_title(run: Run) -> str:
    ticket = stored(run.ticket)
    return markdown.defuse(shorten(f"{ticket.key}: {ticket.summary}", 200, placeholder="…"))


def pull_body(run: Run, usage: Usage) -> str:
    signature = f"<sub>Written by a model for Turnout, attempt {run.attempt}: {usage}. {run.marker}</sub>"
    return f"{explanation(stored(run.ticket), stored(run.plan))}\n\n{signature}"


def explanation(ticket: Ticket, plan: Plan) -> str:
    name = markdown.link(ticket.key, ticket.url) if ticket.url else markdown.text(ticket.key)
    unread = f"Attachments that could not be read: {'; '.join(ticket.unread)}" if ticket.unread else ""
    parts = [
        f"Ticket {name}: {markdown.text(ticket.summary)}",
        markdown.text(unread),
        markdown.heading("Cause"),
        markdown.text(plan.cause),
        markdown.heading("Change"),
        markdown.text(plan.change),
        markdown.heading("Tests"),
        NOT_TESTED,
    ]
    return "\n\n".join(filter(None, parts))
