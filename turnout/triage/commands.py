"""Commands in a ticket's comments, and the reporter's answer to a question, read from the tracker itself."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile, takewhile
from uuid import UUID

from sqlalchemy import Select

from turnout.core.caller import Caller, RequestUser
from turnout.core.db.database import Database
from turnout.core.errors import Conflict, Forbidden, Invalid, NotConfigured, Refused
from turnout.core.fields import checked
from turnout.core.roles.comment import Paragraph
from turnout.core.roles.tracker import IssueComment, Person, TicketGone, Tracker, takes_type
from turnout.triage.attempt import Attempt, AttemptOf
from turnout.triage.command_text import SIGNATURE, command_in
from turnout.triage.control import Control, Decision
from turnout.triage.following.steering import Steering
from turnout.triage.gates import APPROVAL
from turnout.triage.runs import Runs
from turnout.triage.tables import Run
from turnout.workspaces.repositories import Repositories

MAX_ROUNDS_OF_QUESTIONS = 3  # an automatic reply to each comment must not keep the model busy


class Commands:
    def __init__(
        self,
        db: Database,
        repositories: Repositories,
        attempt_of: AttemptOf,
        runs: Runs,
        control: Control,
        steering: Steering,
    ) -> None:
        self._db = db
        self._repositories = repositories
        self._attempt_of = attempt_of
        self._runs = runs
        self._control = control
        self._steering = steering

    async def obey(self, workspace_id: UUID, site: str, issue_key: str) -> None:
        """Carry out the new commands on a ticket that has had a triage, each once."""
        async with self._db.read() as session:
            runs = (await session.scalars(_attempts(workspace_id, site, issue_key))).all()
        if not runs or not (runs[-1].ticket or runs[-1].ended_at):
            return
        run, attempt = runs[-1], self._attempt_of(runs[-1])
        tracker = await attempt.tracker()
        try:
            comments = await tracker.comments(issue_key)
        except TicketGone as gone:
            if run.waiting_for == APPROVAL:
                decision = Decision(note=str(gone))
                await self._control.decide(Caller.operator(workspace_id), run.id, decision, approve=False)
            return
        plan_was_shown = False
        for comment in comments:
            if not plan_was_shown and f"{run.marker}-plan" in comment.body and comment.author:
                plan_was_shown = comment.author.id == (await tracker.myself()).id
            if not (command := command_in(comment.body)) or any(
                each.has_handled(comment.id) for each in runs
            ):
                continue
            word, rest = command
            try:
                author = await self._allowed_author(attempt, tracker, comment, word)
                await self._carry_out(run, author, comment.id, word, rest, plan_was_shown=plan_was_shown)
            except NotConfigured:
                await self._mark_handled(run, comment)  # a project with no repository gets no comments
            except (Conflict, Forbidden, Invalid, Refused) as refusal:
                if await self._mark_handled(run, comment):
                    # One answer of each kind for a run, so that nobody can have Turnout flood a ticket.
                    answer = Paragraph(f"That command was not carried out. {refusal}")
                    await attempt.comment_once(type(refusal).__name__.lower(), [answer])
            else:
                await self._mark_handled(run, comment)
                if word == "retry":
                    return  # later comments are part of the ticket for the new attempt
        await self._restart_if_answered(runs, comments)

    async def _restart_if_answered(self, runs: Sequence[Run], comments: Sequence[IssueComment]) -> None:
        run, rounds = runs[-1], len(list(takewhile(lambda each: each.has_asked, reversed(runs))))
        if not (0 < rounds <= MAX_ROUNDS_OF_QUESTIONS and run.ticket and run.ticket.reporter_id):
            return
        since = dropwhile(lambda each: f"{run.marker}-outcome" not in each.body, comments)
        for comment in since:
            if not comment.author or comment.author.id != run.ticket.reporter_id:
                continue
            if not (SIGNATURE.search(comment.body) or command_in(comment.body)):
                with suppress(Conflict):  # a webhook and a poll can read the same comment at once
                    await self._runs.rerun(_caller(run, comment.author), run.id, command_id=comment.id)
                return

    async def _allowed_author(
        self, attempt: Attempt, tracker: Tracker, comment: IssueComment, word: str
    ) -> Person:
        run = attempt.run
        issue = await tracker.issue(run.issue_key)
        serving = await self._repositories.for_ticket(run.workspace_id, issue.project_key, issue.components)
        # A reporter can change the ticket's component, but not the repository that the run works on.
        repositories = await self._repositories.of_project(run.workspace_id, run.project_key)
        concerned = [serving, *(each for each in repositories if each.id == run.repository_id)]
        groups = {group for each in concerned if (group := each.options.allowed_group)}
        if comment.author is None:
            raise Forbidden("Sign in to give commands.")
        if comment.editor and comment.editor.id != comment.author.id:
            raise Forbidden("Somebody other than its author has edited it. Give it in a new comment.")
        for name in {await attempt.roles.trusted_repository(run, each) for each in concerned}:
            if not await tracker.is_trusted(comment.author, name):
                raise Forbidden("Only people who can write to the repository may give commands.")
        for group in groups:
            if not await tracker.is_member(comment.author, group):
                raise Forbidden(f"Only members of {group} may give commands.")
        if issue.service_desk and not groups and not comment.internal:
            raise Forbidden("In a service desk, give commands in an internal note.")
        if word == "retry" and run.status == "skipped" and not groups:
            # A retry is not filtered, so any reporter could otherwise let their own ticket in.
            if run.issue_types and not takes_type(run.issue_types, issue.types):
                raise Forbidden(f"Only tickets of the type {', '.join(run.issue_types)} are triaged.")
            if (query := serving.options.jql) and not await tracker.matches(issue, query):
                raise Forbidden("The ticket does not match the repository's filter.")
        return comment.author

    async def _carry_out(
        self, run: Run, author: Person, comment_id: str, word: str, rest: str, *, plan_was_shown: bool
    ) -> None:
        caller = _caller(run, author)
        if word in ("stop", "follow"):
            await self._steering.switch(caller, run.id, on=word == "follow")
        elif word == "retry":
            await self._runs.rerun(caller, run.id, rest, command_id=comment_id)
        elif word not in ("approve", "reject"):
            raise Invalid("On a ticket, the commands are /turnout approve, reject, retry, stop and follow.")
        elif not plan_was_shown:
            raise Conflict("It came before the plan.")
        else:
            decision = checked(Decision, note=rest or None)
            await self._control.decide(caller, run.id, decision, approve=word == "approve")

    async def _mark_handled(self, run: Run, comment: IssueComment) -> bool:
        """False if it was handled meanwhile: a webhook and a poll can read the same comment at once."""
        async with self._db.write() as session:
            row = await Run.find(session, run.workspace_id, run.id, lock=True)
            attempts = await session.scalars(_attempts(run.workspace_id, run.site, run.issue_key))
            if any(each.has_handled(comment.id) for each in attempts):
                return False
            row.handled_commands = [*(row.handled_commands or ()), comment.id]
        return True


def _caller(run: Run, author: Person) -> Caller:
    user = RequestUser(id=f"{run.site}#{author.id}", name=author.name, auth_type="webhook")
    return Caller(run.workspace_id, "admin", user)


def _attempts(workspace_id: UUID, site: str, issue_key: str) -> Select[Run]:
    return Run.of(workspace_id).filter_by(site=site, issue_key=issue_key, mode="live").order_by(Run.attempt)
