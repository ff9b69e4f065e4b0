"""What Turnout says on a ticket. Each tracker gives it its own markup."""

from turnout.core.payloads import Ending, Step
from turnout.core.roles.comment import Block, Heading, Link, Numbered, Paragraph
from turnout.testbed.proof import Proof
from turnout.triage.records import ENDING_TITLES, Plan, Pull, Ticket
from turnout.triage.tables import Run


def plan_comment(run: Run, ticket: Ticket, plan: Plan) -> list[Block]:
    approval = f"{run.approval.why_needed} {_how_to_approve(run, ticket)}" if run.approval else ""
    return [
        Heading("Fix plan"),
        *_field("Cause", plan.cause),
        *_field("Change", plan.change),
        *_field("Files", ", ".join(plan.files)),
        *_field("Could not read", "; ".join(ticket.unread)),
        *_field("Waiting for approval", approval),
    ]


def success_comment(run: Run, pull: Pull, proof: Proof) -> list[Block]:
    earlier = run.adopted_attempt and (
        f"Attempt {run.adopted_attempt} opened it{', so the hint was not used' if run.hint else ''}. "
        "For a fresh fix, close it and run the triage again."
    )
    kind = "Draft pull request" if pull.draft else "Pull request"
    return [
        Heading("A fix is ready for review"),
        Link(kind, f"{run.repository_name}#{pull.number}", pull.url),
        Paragraph(earlier or proof.summary),
        *_field("Existing tests were weakened", " ".join(proof.weakened)),
    ]


def ending_comment(run: Run, ending: Ending) -> list[Block]:
    unread = _field("Could not read", "; ".join(run.ticket.unread if run.ticket and not run.plan else []))
    if ending.kind:
        return [
            Heading(ENDING_TITLES[ending.kind]),
            *_field("Why", ending.reason),
            *([Numbered(ending.questions)] if ending.questions else []),
            *unread,
            Paragraph("No pull request was opened."),
            *_field("Next", next_step(run, ending)),
        ]
    outcome, cleanup = "was cancelled" if ending.cancelled else "stopped", run.cleanup
    return [
        Heading(f"Triage {outcome} at step {ending.step.number} of {len(Step)}: {ending.step.label}"),
        *_field("Why", ending.reason),
        *_field("Undone", " ".join(cleanup.undone) or "Nothing."),
        *_field("Not undone", " ".join([*cleanup.kept, cleanup.owed or ""]).strip()),
        *unread,
        *_field("Next", next_step(run, ending)),
    ]


def kept_in_last_step(run: Run) -> list[str]:
    assert run.pull_request
    status = run.options.review_status
    moves = {
        "done": [f"The ticket was moved to {status}."],
        "unanswered": [f"The move to {status} got no answer, so it may have taken effect."],
        None: [],
    }
    return [*moves[run.ticket_move], f"Kept the finished pull request {run.pull_request.url}"]


def next_step(run: Run, ending: Ending) -> str:
    again = "run the command again"
    if run.is_live:
        hint = "" if run.keeps_pull else " with any hint"  # it would start a revision, and move no ticket
        again = f'comment "/turnout retry"{hint}, or run: turnout runs rerun {run.id}'
    if ending.kind:
        advice = {
            "needs_information": "Answer the questions. The reporter's answer restarts it. Others can",
            "not_reproducible": "Add the exact input, steps and version, then",
            "not_a_code_change": "Pass it to whoever can act on it. If code must change after all,",
            "over_budget": "Fix it by hand, or narrow it down or raise the cap, and",
            "unproven": "Fix it by hand from the plan, or say how to test it and",
        }
        return f"{advice.get(ending.kind, 'To start afresh,')} {again}"
    if run.keeps_pull:
        if run.ticket_move == "done":
            return f"Review the pull request. The ticket has moved to {run.options.review_status} already."
        by_hand = "move the ticket by hand" if run.options.review_status else "link it to the ticket by hand"
        move = "see whether the ticket has moved" if run.ticket_move else by_hand
        mend = "" if ending.cancelled else "mend the cause and "
        return f"Review the pull request and {move}, or {mend}{again}"
    if ending.cancelled:
        return f"To start afresh, {again}"
    if ending.error_type in ("Unavailable", "GaveUp"):
        return f"When the service is back, {again}"
    return f"Mend the cause, then {again}"


def _how_to_approve(run: Run, ticket: Ticket) -> str:
    group = run.options.allowed_group
    who = "Somebody with write access can comment" if ticket.by_outsider else "Comment"
    who = f"A member of {group} can comment" if group else who
    where = ", as an internal note" if ticket.service_desk and not group else ""
    return f'{who} "/turnout approve" or "/turnout reject"{where}.'


def _field(name: str, value: str) -> list[Block]:
    return [Paragraph(value, name)] if value else []
