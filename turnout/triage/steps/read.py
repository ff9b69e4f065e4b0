import re
from functools import partial

from sqlalchemy import update

from turnout.core.db.base import now
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.routing.subscriptions import matching_trigger, triggers_for
from turnout.routing.tables import type_is_among
from turnout.triage.attachments import FiledTicket
from turnout.triage.attempt import Attempt
from turnout.triage.endings import NotWanted
from turnout.triage.records import Passage, Ticket
from turnout.triage.tables import Run

_OWN_COMMENT = re.compile(r"turnout-[0-9a-f]{12}-\w+\s*$")


async def read_ticket(attempt: Attempt) -> str:
    run = attempt.run
    if run.mode == "local":
        return "Read the ticket file"
    jira = await attempt.jira()
    issue = await jira.issue(run.issue_key)
    if run.issue_types and issue.issue_type and not type_is_among(issue.issue_type, run.issue_types):
        await _hand_over(attempt, issue.issue_type)
        raise NotWanted(
            f"The ticket's type is {issue.issue_type}; the trigger takes {', '.join(run.issue_types)}"
        )
    comments = await jira.comments(issue.key)
    ticket = Ticket(
        key=issue.key,
        summary=redact(issue.summary),
        description=redact(issue.description),
        url=f"{run.site}/browse/{issue.key}",
        service_desk=issue.service_desk,
        reporter_id=issue.reporter.id if issue.reporter else None,
        comments=[
            Passage(source=each.author.name if each.author else "Anonymous", text=redact(each.body))
            for each in comments
            # Outside a service desk our comments are public, and could repeat a restricted one.
            if (issue.service_desk or not each.internal) and not _OWN_COMMENT.search(each.body.rstrip("_"))
        ],
    )
    filed = FiledTicket(ticket)
    for each in issue.attachments:
        await filed.attach(each.filename, each.mime_type, each.size, partial(jira.download, each))
    seen = max((int(each.id) for each in comments), default=0)
    await attempt.save(ticket=ticket, screenshots=filed.screenshots or None, seen_comment_id=seen)
    repository = await attempt.repositories.for_ticket(run.workspace_id, issue.project_key, issue.components)
    await attempt.save(repository=repository, repository_id=repository.id)
    if run.issue_types and (jql := repository.options.jql) and not await jira.matches(issue.id, jql):
        raise NotWanted("The ticket does not match the repository's JQL filter")
    attachments = f"{len(ticket.attachments) + len(ticket.screenshots)} of {len(issue.attachments)}"
    return f"Read {issue.key} (comments: {len(ticket.comments)}, attachments: {attachments})"


async def _hand_over(attempt: Attempt, issue_type: str) -> None:
    """Composio did not say the type. If another trigger takes it, the request is routed again."""
    if not (request_id := attempt.run.request_id):
        return
    async with attempt.db.write() as session:
        request = await Request.find(session, attempt.run.workspace_id, request_id, lock=True)
        envelope = request.envelope
        if not envelope.metadata.get("issue_type") and matching_trigger(
            await triggers_for(session, envelope), issue_type
        ):
            request.envelope = envelope.model_copy(
                update={"metadata": envelope.metadata | {"issue_type": issue_type}}
            )
            request.reopen(due_at=now())
            await session.execute(update(Run).filter_by(id=attempt.run.id).values(request_id=None))
