"""The messages that a channel gets about a triage."""

from turnout.core.roles.channel import Button, Post
from turnout.core.roles.comment import Block, Heading, Link, Paragraph
from turnout.triage.comments import ending_comment, success_comment
from turnout.triage.records import ENDING_TITLES, UNFINISHED, Approval, Plan
from turnout.triage.tables import Run

_PULL_STATES = {"merged": "The pull request was merged", "closed": "The pull request was closed"}


def state_of(run: Run) -> str | None:
    """A value that changes whenever the run's posts would. None while there is nothing to post."""
    if not (posts := of(run, None)):
        return None
    return " ".join([*posts, _status(run)])


def head(run: Run) -> Post:
    """The first message of the ticket's thread, which is all that the channel itself shows."""
    summary, url = run.summary or "", run.ticket and run.ticket.url
    ticket = Link("", f"{run.issue_key} {summary}", url) if url else Paragraph(summary, run.issue_key)
    return Post(blocks=[ticket, Paragraph(_status(run))])


def of(run: Run, link: str | None) -> dict[str, Post]:
    """The run's posts by name, in the order in which they happen."""
    see: list[Block] = [Link("In Turnout:", f"run {run.id}", link)] if link else []
    posts = {}
    if run.plan and run.approval:
        posts["plan"] = _plan(run, run.plan, run.approval, see)
    if run.status in UNFINISHED:
        return posts
    if _has_pull(run) and run.pull_request and run.proof:
        posts["pull"] = Post(blocks=[*success_comment(run, run.pull_request, run.proof), *see])
    if run.ending:
        posts["ending"] = Post(blocks=[*ending_comment(run, run.ending), *see])
    if _has_pull(run) and run.pull_state in _PULL_STATES:
        posts[run.pull_state] = Post(blocks=[Paragraph(f"{_PULL_STATES[run.pull_state]}.")])
    return posts


def _has_pull(run: Run) -> bool:
    """A pull request that an undo has closed does not count."""
    return bool(run.pull_request and (run.status == "succeeded" or run.pull_state))


def _waits(run: Run) -> bool:
    return bool(run.approval and run.approval.status == "waiting" and run.status in UNFINISHED)


def _plan(run: Run, plan: Plan, approval: Approval, see: list[Block]) -> Post:
    blocks = [
        Heading("Fix plan"),
        Paragraph(plan.cause, "Cause"),
        Paragraph(plan.change, "Change"),
        *([Paragraph(", ".join(plan.files), "Files")] if plan.files else []),
        *see,
    ]
    if _waits(run):
        which = f"{run.id} {approval.plan_hash}"
        buttons = [Button("Approve", f"approve {which}", "primary"), Button("Reject", f"reject {which}")]
        return Post(blocks=blocks, notes=[f"It waits for approval. {approval.why_needed}"], buttons=buttons)
    if approval.status == "waiting":
        return Post(blocks=blocks, notes=["The run ended before anybody decided."])
    return Post(blocks=blocks, notes=[f"{approval.status.capitalize()} by {approval.by}. {approval.note}"])


def _status(run: Run) -> str:
    if _waits(run):
        return "A plan waits for approval"
    if run.status in UNFINISHED:
        return f"The plan was {run.approval.status}" if run.approval else "Being triaged"
    if _has_pull(run) and run.pull_state in _PULL_STATES:
        return _PULL_STATES[run.pull_state]
    if run.status == "skipped":
        return "The triage was skipped"
    if not run.ending:
        return "A fix is ready for review"
    if run.ending.kind:
        return ENDING_TITLES[run.ending.kind]
    stopped = "The triage was cancelled" if run.ending.cancelled else "The triage failed"
    return f"{stopped}, but its pull request stays" if _has_pull(run) else stopped
