"""What Turnout says on a ticket, in Jira's wiki markup."""

from turnout.clients import wiki
from turnout.triage.attempt import stored
from turnout.triage.pull_text import NOT_TESTED
from turnout.triage.records import Step
from turnout.triage.tables import Run


def plan_comment(run: Run) -> str:
    plan, ticket = stored(run.plan), stored(run.ticket)
    return _paragraphs(
        wiki.heading("Fix plan"),
        _field("Cause", plan.cause),
        _field("Change", plan.change),
        _field("Files", ", ".join(plan.files)),
        _field("Could not read", "; ".join(ticket.unread)),
    )


def success_comment(run: Run) -> str:
    earlier = run.adopted_attempt and (
        f"Attempt {run.adopted_attempt} opened it. For a fresh fix, close it and run the triage again."
    )
    return _paragraphs(
        wiki.heading("A fix is ready for review"), _pull_link(run), wiki.text(earlier or NOT_TESTED)
    )


def failure_comment(run: Run) -> str:
    ending, cleanup = stored(run.ending), run.cleanup
    outcome = "was cancelled" if ending.cancelled else "stopped"
    unread = run.ticket.unread if run.ticket and run.plan is None else []
    return _paragraphs(
        wiki.heading(f"Triage {outcome} at step {ending.step.number} of {len(Step)}: {ending.step.label}"),
        _field("Why", ending.reason),
        _field("Undone", " ".join(cleanup.undone) or "Nothing."),
        _field("Not undone", " ".join([*cleanup.kept, cleanup.owed or ""]).strip()),
        _field("Could not read", "; ".join(unread)),
        _field("Next", next_step(run)),
    )


def next_step(run: Run) -> str:
    ending = stored(run.ending)
    again = "run the command again" if run.mode != "live" else f"run: turnout runs rerun {run.id}"
    if ending.step == Step.UPDATE and run.pull_request:
        return f"Review the pull request and move the ticket by hand, or mend the cause and {again}"
    if ending.cancelled:
        return f"To start afresh, {again}"
    if ending.error_type == "Unavailable":
        return f"When the service is back, {again}"
    return f"Mend the cause, then {again}"


def _pull_link(run: Run) -> str:
    pull = stored(run.pull_request)
    kind = "Draft pull request" if pull.draft else "Pull request"
    return f"{kind} {wiki.link(f'{stored(run.repository).full_name}#{pull.number}', pull.url)}"


def _field(name: str, value: str) -> str:
    return value and f"*{name}:* {wiki.text(value)}"


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
