from sqlalchemy import update

from turnout.core.errors import TurnoutError, Unavailable
from turnout.core.roles.tracker import Tracker
from turnout.triage.attempt import Attempt
from turnout.triage.comments import success_comment
from turnout.triage.records import TicketMove
from turnout.triage.stages import Proposed
from turnout.triage.tables import Run


async def update_ticket(attempt: Attempt, proposed: Proposed) -> str:
    if not (pull := proposed.pull_request):
        return "Nothing to update, since there is no pull request"
    run, tracker = attempt.run, await attempt.tracker()
    title, status = f"Pull request {run.repository_name}#{pull.number}", run.options.review_status
    await attempt.write(lambda: tracker.link(run.issue_key, url=pull.url, title=title))
    if status and run.ticket_move != "done":
        await attempt.write(lambda: _move(attempt, tracker, status))
    await attempt.comment_once("outcome", success_comment(run, pull, proposed.proof))
    await attempt.save(comment="posted")
    return "Linked the pull request" + (f" and moved the ticket to {status}" if status else "")


async def _move(attempt: Attempt, tracker: Tracker, status: str) -> None:
    """Recorded as a part of the write, which a cancellation waits for, and whatever the fence says."""

    async def record(move: TicketMove | None) -> None:
        async with attempt.db.write() as session:
            await session.execute(update(Run).filter_by(id=attempt.run.id).values(ticket_move=move))

    await record("unanswered")
    try:
        await tracker.move_to(attempt.run.issue_key, status)
    except TurnoutError as error:
        if not isinstance(error, Unavailable):
            await record(attempt.run.ticket_move)  # as it was before this try
        raise
    await record("done")
