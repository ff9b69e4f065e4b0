"""Starting, seeing and steering triage runs."""

from pathlib import Path
from typing import Annotated
from uuid import UUID

from pydantic import Field, StringConstraints
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Unavailable
from turnout.core.fields import Id, Input, Prose, checked
from turnout.core.jobs import RequestJob, Runner, Timing, TriageJob
from turnout.core.payloads import StepRecord
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.roles.feed import types_of
from turnout.core.settings import Settings
from turnout.llm.ledger import usage_of
from turnout.llm.tables import ModelCall
from turnout.routing.subscriptions import matching_trigger, triggers_for
from turnout.triage.attachments import FiledTicket
from turnout.triage.comments import next_step
from turnout.triage.following.steering import Steering
from turnout.triage.following.views import following_of
from turnout.triage.gates import APPROVAL
from turnout.triage.lost_runs import LostRuns
from turnout.triage.outcomes import Outcomes, outcomes_of
from turnout.triage.pipeline import Pipeline
from turnout.triage.pull_text import withheld
from turnout.triage.records import UNFINISHED, Ending, Mode, RunStatus, Step
from turnout.triage.tables import Run
from turnout.triage.ticket_names import TicketNames
from turnout.triage.views import RunRecord, RunSummary, RunView, temporal_url
from turnout.workspaces.repository_options import RepositoryOptions

IssueKey = Annotated[
    str,
    StringConstraints(strip_whitespace=True),
    Field(description="Such as PILOT-12 or acme/shop#12."),
]


class Rerun(Input):
    hint: Prose | None = Field(
        None,
        description="What the model should know beside the ticket. While the ticket's pull request is open, "
        "a hint asks for a revision of it, and the answer is the run that opened it.",
    )


class NewRun(Rerun):
    issue_key: IssueKey
    dry_run: bool = Field(False, description="Make the plan and the patch, and write nothing outside.")
    tracker_connection_id: Id | None = Field(
        None, description="Needed only if several could have the ticket."
    )
    jira_connection_id: Id | None = Field(None, description="The same as tracker_connection_id.")


class Runs:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        names: TicketNames,
        pipeline: Pipeline,
        steering: Steering,
        lost_runs: LostRuns,
        runner: Runner,
    ) -> None:
        self._settings = settings
        self._timing = Timing.of(settings)
        self._db = db
        self._names = names
        self._pipeline = pipeline
        self._steering = steering
        self._lost_runs = lost_runs
        self._runner = runner

    async def start(self, caller: Caller, new: NewRun) -> RunView:
        caller.require_admin()
        run = await self._on_tracker(
            caller.workspace_id, new.issue_key, new.tracker_connection_id or new.jira_connection_id
        )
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
        read = StepRecord(
            step=Step.READ, status="done", summary="Read the ticket file", started_at=now(), ended_at=now()
        )
        run.steps = [read, *(StepRecord(step=step) for step in Step if step != Step.READ)]
        run.local_options, run.hint = options, hint and redact(hint)
        return await self._launch(caller, run)

    async def for_request(self, job: RequestJob) -> TriageJob:
        """The run of a request that was routed to triage, made once. The routing workflow starts it."""
        async with self._db.read() as session:
            if run := await session.scalar(select(Run).filter_by(request_id=job.request_id)):
                return run.job(self._timing)
            request = await Request.find(session, job.workspace_id, job.request_id)
            envelope = request.envelope
            trigger = matching_trigger(await triggers_for(session, envelope), types_of(envelope.metadata))
        named = await self._names.of_request(request)
        run = await self._on_tracker(job.workspace_id, named.ticket.key, named.connection_id)
        issue_types = trigger.issue_types if trigger and not envelope.override_workflow_id else None
        run.request_id, run.issue_types = envelope.id, issue_types
        await self._number(run, only_first=issue_types is not None)
        return run.job(self._timing)

    async def rerun(
        self, caller: Caller, run_id: int, hint: str | None = None, *, command_id: str | None = None
    ) -> RunView:
        """`command_id` is the comment that asked for it. Stored with the new run, it starts no second one."""
        earlier = await self._find(caller, run_id)
        if earlier.mode == "local":
            raise Conflict("That run was on a local repository. Run `turnout triage --repo` again.")
        caller.require_admin()
        hint = checked(Rerun, hint=hint or None).hint
        run = await self._on_tracker(caller.workspace_id, earlier.issue_key, earlier.tracker_connection_id)
        run.mode, run.hint = earlier.mode, hint and redact(hint)
        run.handled_commands = [command_id] if command_id else None
        return await self._launch(caller, run, command_id)

    async def cancel(self, caller: Caller, run_id: int) -> RunView:
        """Asks the run to stop. It then undoes its work, and says so on the ticket."""
        caller.require_admin()
        run = await self._find(caller, run_id)
        if run.status not in UNFINISHED:
            raise Conflict(f"Run {run_id} has ended already: it is {run.status}.")
        if not await self._runner.cancel(run.workflow_id):
            reason = "The run was cancelled after its workflow had been lost."
            if run.mode == "local":  # it wrote nothing outside, and its task queue ended with its command
                ending = Ending(step=run.step_reached, reason=reason, cancelled=True)
                await self._pipeline.fail(run.job(self._timing), ending, None)
            else:
                await self._lost_runs.restart(run, end_because=reason, cancelled=True)
        return await self.get(caller, run_id)

    async def finish(self, caller: Caller, run_id: int) -> RunView:
        caller.require_admin()
        run = await self._find(caller, run_id)
        view = await self.get(caller, run_id)
        if not run.can_finish:
            left = "Turnout is still trying to post its comment" if run.comment == "owed" else "it owes none"
            raise Conflict(f"Run {run_id} has no undo or comment to try again: {left}.")
        if not view.can_finish:
            raise Conflict(f"Run {view.next_run_id} has taken over from run {run_id}.")
        await self._pipeline.finish_owed(run.job(self._timing), with_comment=not view.next_run_id)
        return await self.get(caller, run_id)

    async def get(self, caller: Caller, run_id: int) -> RunView:
        async with self._db.read() as session:
            run = await Run.find(session, caller.workspace_id, run_id)
            alike = {name: getattr(run, name) for name in ("workspace_id", "site", "issue_key", "mode")}
            later = select(func.min(Run.id)).filter_by(**alike).where(Run.attempt > run.attempt)
            next_run_id, can_finish = await session.scalar(later), run.can_finish
            if can_finish and next_run_id:  # the comment is out of date, and the branch may be in use again
                is_in_use = await session.scalar(later.where(Run.branch == run.branch))
                can_finish = bool(run.cleanup.owed and not is_in_use)
            return RunView(
                **dict(RunRecord.model_validate(run)) | {"can_finish": can_finish},
                work=run.progress.journal() if run.progress else [],
                commands=run.progress.tool_uses() if run.progress else [],
                withheld=withheld(run.submission) if run.submission else [],
                following=await following_of(session, run),
                usage=await usage_of(session, ModelCall.run_id == run_id),
                next_run_id=next_run_id,
                next_step=_how_to_go_on(run, can_finish),
                temporal_url=temporal_url(self._settings, run.workflow_id),
            )

    async def page(
        self,
        caller: Caller,
        paging: Paging,
        *,
        status: RunStatus | None = None,
        mode: Mode | None = None,
        issue_key: str | None = None,
    ) -> Page[RunSummary]:
        equal = {name: value for name, value in {"status": status, "mode": mode}.items() if value}
        query = Run.of(caller.workspace_id).filter_by(**equal)
        query = query.options(*Run.without_bulk())
        if issue_key:
            query = query.where(Run.issue_key.in_([issue_key, issue_key.upper(), issue_key.lower()]))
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

    async def _on_tracker(self, workspace_id: UUID, issue_key: str, connection_id: int | None) -> Run:
        found = await self._names.locate(workspace_id, issue_key, connection_id)
        return Run(
            workspace_id=workspace_id,
            mode="live",
            site=found.site,
            tracker_connection_id=found.connection_id,
            issue_key=found.ticket.key,
            project_key=found.ticket.project_key,
        )

    async def _launch(self, caller: Caller, run: Run, command_id: str | None = None) -> RunView:
        await self._runner.ping()
        if (
            run.is_live
            and run.hint
            and (revised := await self._steering.revise(caller, run, run.hint, command_id))
        ):
            return await self.get(caller, revised)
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
                        run.is_live
                        and each.is_live
                        and each.status != "skipped"
                        and not each.found_no_ticket
                        and (only_first or each.status in UNFINISHED)
                    ):
                        raise Conflict(
                            f"{run.issue_key} has a triage already: run {each.id} is {each.status}."
                        )
                run.attempt = len(earlier) + 1
                session.add(run)
        except IntegrityError:
            raise Conflict(f"Another triage of {run.issue_key} has just started.") from None


def _how_to_go_on(run: Run, can_finish: bool) -> str | None:
    if run.ending:
        finish = f"Finish what is owed with: turnout runs finish {run.id}. " if can_finish else ""
        return finish + next_step(run, run.ending)
    if run.waiting_for == APPROVAL:
        return f"turnout runs approve {run.id}, or turnout runs reject {run.id}"
    return run.waiting_for and "It goes on by itself, while `turnout dev` or a worker is running"
