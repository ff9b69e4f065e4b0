"""Starting, seeing and steering triage runs."""

import re
from pathlib import Path
from typing import Annotated
from uuid import UUID

from pydantic import Field, StringConstraints
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import defer

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.envelope import ChannelSource
from turnout.core.errors import Conflict, Forbidden, Invalid, Unavailable
from turnout.core.fields import Id, Input, Prose, checked
from turnout.core.jobs import RequestJob, Runner, Timing, TriageJob
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.settings import Settings
from turnout.intake.ingestor import ISSUE_KEY
from turnout.llm.ledger import usage_of
from turnout.llm.tables import ModelCall
from turnout.routing.subscriptions import matching_trigger, triggers_for
from turnout.triage.attachments import FiledTicket
from turnout.triage.comments import next_step
from turnout.triage.gates import APPROVAL
from turnout.triage.outcomes import Outcomes, outcomes_of
from turnout.triage.pipeline import Pipeline
from turnout.triage.records import UNFINISHED, Ending, RunStatus, Step
from turnout.triage.tables import Run
from turnout.triage.views import RunRecord, RunSummary, RunView, temporal_url
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import JiraCredentials
from turnout.workspaces.repository_options import RepositoryOptions
from turnout.workspaces.tables import Repository

_NAMED_KEY = re.compile(rf"\b{ISSUE_KEY.pattern}\b")

IssueKey = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, to_upper=True, pattern=r"^[A-Za-z][A-Za-z0-9_]{0,99}-[0-9]{1,18}$"
    ),
]


class Rerun(Input):
    hint: Prose | None = Field(None, description="What the model should know beside the ticket.")


class NewRun(Rerun):
    issue_key: IssueKey
    dry_run: bool = Field(False, description="Make the plan and the patch, and write nothing outside.")
    jira_connection_id: Id | None = Field(None, description="The workspace's only one if left out.")


class Runs:
    def __init__(
        self, settings: Settings, db: Database, connections: Connections, pipeline: Pipeline, runner: Runner
    ) -> None:
        self._settings = settings
        self._timing = Timing.of(settings)
        self._db = db
        self._connections = connections
        self._pipeline = pipeline
        self._runner = runner

    async def start(self, caller: Caller, new: NewRun) -> RunView:
        caller.require_admin()
        run = await self._on_jira(caller.workspace_id, new.issue_key, new.jira_connection_id)
        run.mode = "dry_run" if new.dry_run else "live"
        run.hint = new.hint and redact(new.hint)
        return await self._launch(caller, run)

    async def start_local(
        self,
        caller: Caller,
        repository: Path,
        filed: FiledTicket,
        options: RepositoryOptions,
        hint: str | None,
    ) -> RunView:
        """For the command line alone: no route may name a path on the host."""
        site = str(repository.resolve())
        run = Run(
            workspace_id=caller.workspace_id,
            mode="local",
            site=site,
            issue_key=filed.ticket.key,
            ticket=filed.ticket,
            screenshots=filed.screenshots or None,
        )
        run.local_options, run.hint = options, hint and redact(hint)
        return await self._launch(caller, run)

    async def for_request(self, job: RequestJob) -> TriageJob:
        """The run of a request that was routed to triage, made once. The routing workflow starts it."""
        async with self._db.read() as session:
            if run := await session.scalar(select(Run).filter_by(request_id=job.request_id)):
                return run.job(self._timing)
            request = await Request.find(session, job.workspace_id, job.request_id)
            envelope = request.envelope
            trigger = matching_trigger(
                await triggers_for(session, envelope), envelope.metadata.get("issue_type")
            )
            served = await session.scalars(
                select(Repository.project_key).filter_by(workspace_id=job.workspace_id)
            )
        if request.role != "admin" and envelope.source != ChannelSource.JIRA_TRIGGER:
            raise Forbidden(
                "Only an admin can start a triage: it reads Jira and pushes with Turnout's rights."
            )
        key = envelope.metadata.get("issue_key") or _ticket_named_in(envelope.content, set(served))
        run = await self._on_jira(job.workspace_id, key, envelope.metadata.get("jira_connection_id"))
        issue_types = trigger.issue_types if trigger and not envelope.override_workflow_id else None
        run.request_id, run.issue_types = envelope.id, issue_types
        await self._number(run, only_first=issue_types is not None)
        return run.job(self._timing)

    async def rerun(self, caller: Caller, run_id: int, hint: str | None = None) -> RunView:
        earlier = await self._find(caller, run_id)
        if earlier.mode == "local":
            raise Conflict("That run was on a local repository. Run `turnout triage --repo` again.")
        same = {"issue_key": earlier.issue_key, "jira_connection_id": earlier.jira_connection_id}
        return await self.start(
            caller, checked(NewRun, **same, hint=hint or None, dry_run=earlier.mode == "dry_run")
        )

    async def cancel(self, caller: Caller, run_id: int) -> RunView:
        """Asks the run to stop. It then undoes its work, and says so on the ticket."""
        caller.require_admin()
        run = await self._find(caller, run_id)
        if run.status not in UNFINISHED:
            raise Conflict(f"Run {run_id} has ended already: it is {run.status}.")
        if not await self._runner.cancel(run.workflow_id):
            await self._wind_up_orphan(run)
        return await self.get(caller, run_id)

    async def get(self, caller: Caller, run_id: int) -> RunView:
        async with self._db.read() as session:
            run = await Run.find(session, caller.workspace_id, run_id)
            return RunView(
                **dict(RunRecord.model_validate(run)),
                work=run.progress.journal() if run.progress else [],
                commands=run.progress.tool_uses() if run.progress else [],
                usage=await usage_of(session, ModelCall.run_id == run_id),
                next_step=next_step(run) if run.ending else _how_to_go_on(run),
                temporal_url=temporal_url(self._settings, run.workflow_id),
            )

    async def page(
        self, caller: Caller, paging: Paging, *, status: RunStatus | None = None, issue_key: str | None = None
    ) -> Page[RunSummary]:
        query = Run.of(caller.workspace_id).filter_by(**{"status": status} if status else {})
        query = query.options(defer(Run.progress), defer(Run.excerpts), defer(Run.patch))
        if issue_key:
            query = query.where(Run.issue_key.in_([issue_key, issue_key.upper()]))
        async with self._db.read() as session:
            return await read_page(
                session, query, Run.id, paging, RunSummary.model_validate, newest_first=True
            )

    async def outcomes(self, caller: Caller) -> Outcomes:
        async with self._db.read() as session:
            return await outcomes_of(session, caller)

    async def queue_of(self, caller: Caller, run_id: int) -> str:
        return (await self._find(caller, run_id)).job(self._timing).queue

    async def _find(self, caller: Caller, run_id: int) -> Run:
        async with self._db.read() as session:
            return await Run.find(session, caller.workspace_id, run_id)

    async def _on_jira(self, workspace_id: UUID, issue_key: str, connection_id: int | None) -> Run:
        connection_id, jira = await self._connections.choose(workspace_id, JiraCredentials, connection_id)
        return Run(
            workspace_id=workspace_id,
            mode="live",
            site=jira.site,
            jira_connection_id=connection_id,
            issue_key=issue_key,
        )

    async def _launch(self, caller: Caller, run: Run) -> RunView:
        await self._runner.ping()
        await self._number(run, only_first=False)
        try:
            await self._runner.start_triage(run.job(self._timing))
        except Unavailable as error:
            # If it did start after all, its first step finds the run ended.
            await self._pipeline.fail(
                run.job(self._timing), Ending(step=Step.READ, reason=str(error)), None, silent=True
            )
            raise
        return await self.get(caller, run.id)

    async def _number(self, run: Run, *, only_first: bool) -> None:
        """Store the run as its ticket's next attempt. The unique row settles a race for that number."""
        same_ticket = Run.of(run.workspace_id).filter_by(site=run.site, issue_key=run.issue_key)
        try:
            async with self._db.write() as session:
                earlier = (await session.scalars(same_ticket)).all()
                for each in earlier:
                    if (
                        run.mode == each.mode == "live"
                        and each.status != "skipped"
                        and (only_first or each.status in UNFINISHED)
                    ):
                        raise Conflict(
                            f"{run.issue_key} has a triage already: run {each.id} is {each.status}."
                        )
                run.attempt = len(earlier) + 1
                session.add(run)
        except IntegrityError:
            raise Conflict(f"Another triage of {run.issue_key} has just started.") from None

    async def _wind_up_orphan(self, run: Run) -> None:
        """Its workflow was terminated or lost, so what that would have done is done here."""
        job = run.job(self._timing)
        step = next((each.step for each in run.steps if each.status != "done"), Step.UPDATE)
        ending = Ending(
            step=step, reason="The run was cancelled after its workflow had been lost.", cancelled=True
        )
        await self._pipeline.undo(job, ending)
        if await self._pipeline.fail(job, ending, None):
            await self._pipeline.report_failure(job)


def _how_to_go_on(run: Run) -> str | None:
    if run.waiting_for == APPROVAL:
        return f"turnout runs approve {run.id}, or turnout runs reject {run.id}"
    return run.waiting_for and "It goes on by itself, while `turnout dev` or a worker is running"


def _ticket_named_in(text: str, projects: set[str]) -> str:
    """Only a project with a repository counts, since UTF-8 looks like a key too."""
    keys: set[str] = {key for key in _NAMED_KEY.findall(text) if key.rpartition("-")[0] in projects}
    if len(keys) != 1:
        named = ", ".join(sorted(keys)[:5]) or "none"
        raise Invalid(
            f"Triage needs one Jira ticket of a project that has a repository, and the request names {named}."
        )
    return keys.pop()
