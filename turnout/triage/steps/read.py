import asyncio

from sqlalchemy import update

from turnout.core.db.base import now
from turnout.core.errors import Refused
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.roles.feed import types_of
from turnout.core.roles.tracker import Issue, IssueComment, Person, TicketGone, Tracker, takes_type
from turnout.routing.subscriptions import matching_trigger, triggers_for
from turnout.triage.attachments import FiledTicket
from turnout.triage.attempt import Attempt
from turnout.triage.command_text import SIGNATURE, command_in
from turnout.triage.endings import NotWanted
from turnout.triage.records import Passage, Ticket
from turnout.triage.tables import Run


async def read_ticket(attempt: Attempt) -> str:
    run, tracker = attempt.run, await attempt.tracker()
    issue = await _wanted_issue(attempt, tracker)
    comments = await tracker.comments(issue.key)
    ticket = Ticket(
        key=issue.key,
        summary=redact(issue.summary),
        description=await asyncio.to_thread(redact, issue.description),
        url=issue.url,
        service_desk=issue.service_desk,
        reporter_id=issue.reporter.id if issue.reporter else None,
    )
    # A command that was there before this attempt is not meant for it.
    handled = {*(run.handled_commands or ()), *(each.id for each in comments if command_in(each.body))}
    await attempt.save(ticket=ticket, project_key=issue.project_key, handled_commands=sorted(handled))
    repository = await attempt.repositories.for_ticket(run.workspace_id, issue.project_key, issue.components)
    await attempt.save(repository=repository, repository_id=repository.id)
    if run.issue_types and (query := repository.options.jql) and not await tracker.matches(issue, query):
        raise NotWanted("The ticket does not match the repository's JQL filter")

    trust = _Trust(tracker, await attempt.roles.trusted_repository(run, repository))
    ticket.by_outsider = not await trust.holds_for(issue.reporter)
    # Nobody will approve a writer's ticket, so outsiders' comments on it must not reach the model.
    only_trusted = repository.options.approve_outsiders and not ticket.by_outsider
    readable = [each for each in comments if _may_be_read(issue, each)]
    taken = {each.id: each for each in readable if not only_trusted or await trust.holds_for(each.author)}
    ticket.comments = [
        Passage(
            source=each.author.name if each.author else "Anonymous",
            text=await asyncio.to_thread(redact, each.body),
        )
        for each in taken.values()
    ]
    filed = FiledTicket(ticket)
    for each in issue.attachments:
        if each.comment_id is None or each.comment_id in taken:
            await filed.attach(each, tracker.download)
    await attempt.save(ticket=ticket, screenshots=filed.screenshots or None)

    attachments = f"{len(ticket.attachments) + len(ticket.screenshots)} of {len(issue.attachments)}"
    left_out = len(readable) - len(ticket.comments)
    note = f", outsiders' comments left out: {left_out}" if left_out else ""
    return f"Read {issue.key} (comments: {len(ticket.comments)}, attachments: {attachments}{note})"


class _Trust:
    """Asks once about each person."""

    def __init__(self, tracker: Tracker, repository: str) -> None:
        self._tracker = tracker
        self._repository = repository
        self._known: dict[str | None, bool] = {}

    async def holds_for(self, person: Person | None) -> bool:
        if (id := person.id if person else None) not in self._known:
            try:
                self._known[id] = await self._tracker.is_trusted(person, self._repository)
            except Refused:  # the credentials may not ask
                self._known[id] = False
        return self._known[id]


def _may_be_read(issue: Issue, comment: IssueComment) -> bool:
    """Outside a service desk our comments are public, and could repeat a restricted one."""
    return (issue.service_desk or not comment.internal) and not SIGNATURE.search(comment.body)


async def _wanted_issue(attempt: Attempt, tracker: Tracker) -> Issue:
    wanted = attempt.run.issue_types
    try:
        issue = await tracker.issue(attempt.run.issue_key)
    except TicketGone as gone:
        if wanted:
            raise NotWanted(str(gone)) from None
        raise  # a person asked for this one, and is told
    if wanted and not takes_type(wanted, issue.types):
        types = issue.types or []
        await _hand_over(attempt, types)
        raise NotWanted(
            f"The ticket's type is {', '.join(types) or 'none'}; the trigger takes {', '.join(wanted)}"
        )
    return issue


async def _hand_over(attempt: Attempt, types: list[str]) -> None:
    """A forwarder does not say the type. If another trigger takes it, the request is routed again."""
    if not (types and (request_id := attempt.run.request_id)):
        return
    async with attempt.db.write() as session:
        request = await Request.find(session, attempt.run.workspace_id, request_id, lock=True)
        envelope = request.envelope
        if types_of(envelope.metadata) is None and matching_trigger(
            await triggers_for(session, envelope), types
        ):
            request.envelope = envelope.model_copy(
                update={"metadata": envelope.metadata | {"issue_type": types[0]}}
            )
            request.reopen(due_at=now())
            await session.execute(update(Run).filter_by(id=attempt.run.id).values(request_id=None))
