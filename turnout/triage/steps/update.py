from turnout.triage.attempt import Attempt, stored
from turnout.triage.comments import success_comment


async def update_jira(attempt: Attempt) -> str:
    run = attempt.run
    if run.mode != "live":
        return (
            "Nothing to update in a dry run"
            if run.mode == "dry_run"
            else "Nothing to update for a ticket file"
        )
    jira, pull, status = await attempt.jira(), stored(run.pull_request), attempt.options.review_status
    title = f"Pull request {attempt.repository.full_name}#{pull.number}"
    await attempt.write(lambda: jira.link(run.issue_key, url=pull.url, title=title))
    await attempt.write(lambda: jira.move_to(run.issue_key, status))
    await attempt.comment_once("outcome", success_comment(run))
    await attempt.save(comment="posted")
    return f"Linked the pull request and moved the ticket to {status}"
