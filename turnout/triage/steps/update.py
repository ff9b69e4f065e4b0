from turnout.triage.attempt import Attempt
from turnout.triage.comments import success_comment
from turnout.triage.stages import Proposed


async def update_ticket(attempt: Attempt, proposed: Proposed) -> str:
    if not (pull := proposed.pull_request):
        return "Nothing to update, since there is no pull request"
    run, tracker = attempt.run, await attempt.tracker()
    title, status = f"Pull request {run.repository_name}#{pull.number}", run.options.review_status
    await attempt.write(lambda: tracker.link(run.issue_key, url=pull.url, title=title))
    await attempt.write(lambda: tracker.move_to(run.issue_key, status))
    await attempt.comment_once("outcome", success_comment(run, pull, proposed.proof))
    await attempt.save(comment="posted")
    return f"Linked the pull request and moved the ticket to {status}"
