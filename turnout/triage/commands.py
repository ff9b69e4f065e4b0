"""`/turnout approve`, `reject` and `retry` in a ticket's comments. They are read from Jira itself."""

import re
from uuid import UUID

from sqlalchemy import update

from turnout.core.caller import Caller, RequestUser
from turnout.core.db.database import Database
from turnout.core.errors import Conflict, Forbidden, Invalid, NotConfigured, Refused
from turnout.core.fields import checked
from turnout.integrations.jira import wiki
from turnout.integrations.jira.client import JiraClient
from turnout.integrations.jira.models import JiraComment, JiraUser
from turnout.routing.tables import type_is_among
from turnout.triage.attempt import Hold
from turnout.triage.control import Control, Decision
from turnout.triage.runs import Runs
from turnout.triage.tables import Run
from turnout.workspaces.repositories import Repositories

MAX_HINT_CHARS = 4000

# Only at a comment's start, so that quoting one, as Turnout's own comments do, is not giving it.
_COMMAND = re.compile(r"[\s{*_`]*/turnout\s+([a-z]+)[}*_`:,.!]*(.*)", re.IGNORECASE | re.DOTALL)


def command_in(comment: str) -> tuple[str, str] | None:
    """The command's word, and the hint or note after it."""
    command = _COMMAND.match(comment)
    return (command[1].lower(), command[2].strip()[:MAX_HINT_CHARS]) if command else None


class Commands:
    def __init__(
        self, db: Database, repositories: Repositories, hold: Hold, runs: Runs, control: Control
    ) -> None:
        self._db = db
        self._repositories = repositories
        self._hold = hold
        self._runs = runs
        self._control = control

    async def obey(self, workspace_id: UUID, site: str, issue_key: str) -> None:
        """Carry out the new commands on a ticket that has had a triage, each once."""
        attempts = Run.of(workspace_id).filter_by(site=site, issue_key=issue_key, mode="live")
        async with self._db.read() as session:
            runs = (await session.scalars(attempts.order_by(Run.attempt))).all()
        if not runs or not (runs[-1].ticket or runs[-1].ended_at):
            return
        run, seen = runs[-1], max(each.seen_comment_id for each in runs)
        jira = await self._hold(run).jira()
        plan_was_shown = False
        for comment in await jira.comments(issue_key):
            if not plan_was_shown and f"{run.marker}-plan" in comment.body and comment.author:
                plan_was_shown = comment.author.id == (await jira.myself()).id
            if int(comment.id) <= seen or not (command := command_in(comment.body)):
                continue
            word, rest = command
            try:
                author = await self._allowed_author(run, jira, comment, word)
                await self._carry_out(run, author, word, rest, plan_was_shown=plan_was_shown)
            except NotConfigured:
                await self._mark_seen(run, comment)  # a project with no repository gets no comments
            except (Conflict, Forbidden, Invalid, Refused) as refusal:
                await self._mark_seen(run, comment)
                # One answer of each kind for a run, so that nobody can have Turnout flood a ticket.
                text = wiki.text(f"That command was not carried out. {refusal}")
                await self._hold(run).comment_once(type(refusal).__name__.lower(), text)
            else:
                await self._mark_seen(run, comment)
                if word == "retry":
                    return  # later comments are part of the ticket for the new attempt

    async def _allowed_author(self, run: Run, jira: JiraClient, comment: JiraComment, word: str) -> JiraUser:
        issue = await jira.issue(run.issue_key)
        serving = await self._repositories.for_ticket(run.workspace_id, issue.project_key, issue.components)
        # A reporter can change the ticket's component, but not the repository that the run works on.
        repositories = await self._repositories.of_project(run.workspace_id, run.project_key)
        its_own = [each for each in repositories if each.id == run.repository_id]
        groups = {group for each in (serving, *its_own) if (group := each.options.allowed_group)}
        if comment.author is None:
            raise Forbidden("Sign in to give commands.")
        if comment.editor and comment.editor.id != comment.author.id:
            raise Forbidden("Somebody other than its author has edited it. Give it in a new comment.")
        for group in groups:
            if not await jira.is_member(comment.author.id, group):
                raise Forbidden(f"Only members of {group} may give commands.")
        if issue.service_desk and not groups and not comment.internal:
            raise Forbidden("In a service desk, give commands in an internal note.")
        if word == "retry" and run.status == "skipped" and not groups:
            # A retry is not filtered, so any reporter could otherwise let their own ticket in.
            types, jql = run.issue_types, serving.options.jql
            if types and issue.issue_type and not type_is_among(issue.issue_type, types):
                raise Forbidden(f"Tickets of the type {issue.issue_type} are not triaged.")
            if jql and not await jira.matches(issue.id, jql):
                raise Forbidden("The ticket does not match the repository's filter.")
        return comment.author

    async def _carry_out(
        self, run: Run, author: JiraUser, word: str, rest: str, *, plan_was_shown: bool
    ) -> None:
        user = RequestUser(id=f"jira:{author.id}", name=author.name, auth_type="webhook")
        caller = Caller(run.workspace_id, "admin", user)
        if word == "retry":
            await self._runs.rerun(caller, run.id, rest)
        elif word not in ("approve", "reject"):
            raise Invalid("The commands are /turnout approve, /turnout reject and /turnout retry.")
        elif not plan_was_shown:
            raise Conflict("It came before the plan.")
        else:
            decision = checked(Decision, note=rest or None)
            await self._control.decide(caller, run.id, decision, approve=word == "approve")

    async def _mark_seen(self, run: Run, comment: JiraComment) -> None:
        async with self._db.write() as session:
            await session.execute(update(Run).filter_by(id=run.id).values(seen_comment_id=int(comment.id)))
