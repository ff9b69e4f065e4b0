"""What Turnout says on a ticket, in Jira's wiki markup."""

from turnout.integrations.jira import wiki
from turnout.triage.attempt import stored
from turnout.triage.records import ENDING_TITLES, Step
from turnout.triage.tables import Run


def plan_comment(run: Run) -> str:
    plan, ticket = stored(run.plan), stored(run.ticket)
    return _paragraphs(
        wiki.heading("Fix plan"),
        _field("Cause", plan.cause),
        _field("Change", plan.change),
        _field("Files", ", ".join(plan.files)),
        _field("Could not read", "; ".join(ticket.unread)),
        _field("Waiting for approval", _how_to_approve(run) if run.approval else ""),
    )


def success_comment(run: Run) -> str:
    earlier = run.adopted_attempt and (
        f"Attempt {run.adopted_attempt} opened it. For a fresh fix, close it and run the triage again."
    )
    proof = stored(run.proof)
    return _paragraphs(
        wiki.heading("A fix is ready for review"),
        _pull_link(run),
        wiki.text(earlier or proof.summary),
        _field("Existing tests were weakened", " ".join(proof.weakened)),
    )


def ending_comment(run: Run) -> str:
    ending = stored(run.ending)
    if not ending.kind:
        return _failure_comment(run)
    return _paragraphs(
        wiki.heading(ENDING_TITLES[ending.kind]),
        _field("Why", ending.reason),
        "\n".join(f"# {wiki.text(' '.join(each.split()))}" for each in ending.questions),
        _field("Could not read", "; ".join(run.ticket.unread if run.ticket and not run.plan else [])),
        "No pull request was opened.",
        _field("Next", next_step(run)),
    )


def _failure_comment(run: Run) -> str:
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
    again = "run the command again"
    if run.mode == "live":
        again = f'comment "/turnout retry" with any hint, or run: turnout runs rerun {run.id}'
    if ending.kind:
        advice = {
            "needs_information": "Answer the questions, then",
            "not_reproducible": "Add the exact input, steps and version, then",
            "not_a_code_change": "Pass it to whoever can act on it. If code must change after all,",
            "over_budget": "Fix it by hand, or narrow it down or raise the cap, and",
            "unproven": "Fix it by hand from the plan, or say how to test it and",
        }
        return f"{advice.get(ending.kind, 'To start afresh,')} {again}"
    if ending.step == Step.UPDATE and run.pull_request:
        return f"Review the pull request and move the ticket by hand, or mend the cause and {again}"
    if ending.cancelled:
        return f"To start afresh, {again}"
    if ending.error_type == "Unavailable":
        return f"When the service is back, {again}"
    return f"Mend the cause, then {again}"


def _how_to_approve(run: Run) -> str:
    group = stored(run.repository).options.allowed_group
    who = f"A member of {group} can comment" if group else "Comment"
    where = ", as an internal note" if stored(run.ticket).service_desk and not group else ""
    return f'{stored(run.approval).why_needed} {who} "/turnout approve" or "/turnout reject"{where}.'


def _pull_link(run: Run) -> str:
    pull = stored(run.pull_request)
    kind = "Draft pull request" if pull.draft else "Pull request"
    return f"{kind} {wiki.link(f'{stored(run.repository).full_name}#{pull.number}', pull.url)}"


def _field(name: str, value: str) -> str:
    return value and f"*{name}:* {wiki.text(value)}"


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
