"""Sprint routing inside the platform: a stored workflow, whose flagged tickets a person can assign."""

import asyncio
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from sqlalchemy.orm import defer

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Invalid, Unavailable
from turnout.core.fields import Id, Input, Name, Prose, View
from turnout.core.jobs import Runner, SprintJob, Timing
from turnout.core.redaction import redact
from turnout.core.settings import Settings
from turnout.sprint import live, routing
from turnout.sprint.config import agent_named, config_from_json, starting_config
from turnout.sprint.explain import Explanation, explain
from turnout.sprint.guidelines import merged_threshold, parse_threshold
from turnout.sprint.models import DEFAULT_THRESHOLD, Agent, Plan, Result, Ticket
from turnout.sprint.tables import Search, SprintRun, SprintStatus
from turnout.sprint.tickets import parse_tickets, tickets_from_json
from turnout.workspaces.connections import Connections

WAIT_SECONDS = 20


class NewSprint(Input):
    """Give the tickets, or a JQL query, or a sprint, or a project whose open sprints to read."""

    tickets: Annotated[list[dict[str, Any]], Field(fail_fast=True)] | dict[str, Any] | str | None = Field(
        None, description="Native tickets, a Jira search reply, or the text of a CSV export."
    )
    jql: Prose | None = None
    sprint: Name | None = Field(None, description="Its name or id.")
    project: Name | None = Field(None, description="The Jira project's key.")
    jira_connection_id: Id | None = Field(None, description="The workspace's only one if left out.")
    config: dict[str, Any] | None = Field(
        None, description="Default: the last one used, else the starting one."
    )
    guidelines: Annotated[list[Prose], Field(max_length=20)] = Field(
        [], description="Markdown. The later wins."
    )
    threshold: str | float | None = Field(None, description="Such as 0.75 or 75%. Wins over the guidelines.")
    installed: Annotated[list[Agent], Field(fail_fast=True)] = Field(
        list(Agent), description="The domain agents that are installed."
    )
    write_labels: bool = Field(
        False, description="Put each assigned ticket's agent on it in Jira, as a label."
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.tickets is not None) + bool(self.jql) + bool(self.sprint or self.project) != 1:
            raise ValueError("give one of: tickets; jql; sprint or project")
        return self


class Settlement(Input):
    ticket_id: Name
    agent: Name = Field(description=f"One of: {', '.join(Agent)}.")


class SprintSummary(View):
    id: int
    title: str
    status: SprintStatus
    error: str | None
    tickets: int
    flagged: int
    created_at: datetime


class SprintView(SprintSummary):
    result: Result | None
    threshold: float
    summaries: dict[str, str] = Field(description="Each ticket's summary, by its id.")
    settled: dict[str, Agent] = Field(description="The flagged tickets that a person assigned.")
    labels: live.LabelReport | None = Field(description="What the last writing of labels did.")


class Sprints:
    def __init__(self, settings: Settings, db: Database, connections: Connections, runner: Runner) -> None:
        self._settings = settings
        self._db = db
        self._connections = connections
        self._runner = runner

    async def start(self, caller: Caller, new: NewSprint) -> SprintView:
        """Waits a while for the result. A large sprint may still be `routing` when this answers."""
        caller.require_admin()
        run = SprintRun(workspace_id=caller.workspace_id, jira_connection_id=new.jira_connection_id)
        run.plan = await self._asked_for(caller, new)
        run.title = f"{len(run.plan.tickets):,} given tickets"
        if new.tickets is None:
            run.search = Search(jql=new.jql, sprint=new.sprint, project=new.project)
            run.title = redact(new.jql or new.sprint or f"The open sprints of {new.project}")[:200]
        if run.search or new.write_labels:
            run.jira_connection_id, _ = await self._jira(run)
        await self._runner.ping()
        async with self._db.write() as session:
            session.add(run)
        return await self._launch(caller, run, new.write_labels)

    async def write_labels(self, caller: Caller, sprint_id: int) -> SprintView:
        """Safe to repeat, as after settling more tickets."""
        caller.require_admin()
        await self._runner.ping()
        async with self._db.write() as session:
            run = _routed(await SprintRun.find(session, caller.workspace_id, sprint_id, lock=True))
            run.status, run.error, run.labels = "labelling", None, None
        return await self._launch(caller, run, write_labels=True)

    async def retry(self, caller: Caller, sprint_id: int) -> SprintView:
        """Route a sprint that failed before it had a result. Labels are left to be asked for again."""
        caller.require_admin()
        await self._runner.ping()
        async with self._db.write() as session:
            run = await SprintRun.find(session, caller.workspace_id, sprint_id, lock=True)
            if run.is_routed or run.status != "failed":
                raise Conflict(
                    f"Sprint routing {run.id} {'has a result' if run.is_routed else 'is running'}."
                )
            run.status, run.error = "routing", None
        return await self._launch(caller, run, write_labels=False)

    async def settle(self, caller: Caller, sprint_id: int, settlement: Settlement) -> SprintView:
        caller.require_admin()
        agent = agent_named(settlement.agent, "agent")
        async with self._db.write() as session:
            run = _routed(await SprintRun.find(session, caller.workspace_id, sprint_id, lock=True))
            run.keep(routing.settle(run.plan, settlement.ticket_id, agent))
        return _view(run)

    async def get(self, caller: Caller, sprint_id: int) -> SprintView:
        return _view(await self._find(caller, sprint_id))

    async def plan(self, caller: Caller, sprint_id: int) -> Plan:
        return _routed(await self._find(caller, sprint_id)).plan

    async def explain(self, caller: Caller, sprint_id: int, ticket_id: str) -> Explanation:
        return explain(await self.plan(caller, sprint_id), ticket_id)

    async def page(self, caller: Caller, paging: Paging) -> Page[SprintSummary]:
        query = SprintRun.of(caller.workspace_id).options(defer(SprintRun.plan), defer(SprintRun.labels))
        async with self._db.read() as session:
            return await read_page(
                session, query, SprintRun.id, paging, SprintSummary.model_validate, newest_first=True
            )

    async def route(self, job: SprintJob) -> None:
        run = await self._find(Caller.operator(job.workspace_id), job.sprint_id)
        if run.is_routed:
            return
        asked, tickets = run.plan, run.plan.tickets
        if search := run.search:
            jira = (await self._jira(run))[1].backlog(self._settings)
            reading = (
                live.read_query(jira, search.jql)
                if search.jql
                else live.read_sprint(jira, search.sprint, project=search.project)
            )
            tickets = await asyncio.to_thread(_redacted, await reading)
        plan = await asyncio.to_thread(
            routing.route, tickets, asked.config, installed=asked.installed, threshold=asked.threshold
        )
        async with self._db.write() as session:
            run = await SprintRun.find(session, job.workspace_id, job.sprint_id, lock=True)
            run.keep(plan)
            run.status = "labelling" if job.write_labels else "succeeded"

    async def label(self, job: SprintJob) -> None:
        run = await self._find(Caller.operator(job.workspace_id), job.sprint_id)
        report = await live.write_labels((await self._jira(run))[1].backlog(self._settings), run.plan)
        async with self._db.write() as session:
            run = await SprintRun.find(session, job.workspace_id, job.sprint_id, lock=True)
            run.labels, run.error = report, report.refusal
            run.status = "failed" if run.error else "succeeded"

    async def fail(self, job: SprintJob, reason: str) -> None:
        async with self._db.write() as session:
            run = await SprintRun.find(session, job.workspace_id, job.sprint_id, lock=True)
            run.status = "failed"
            run.error = f"The labels were not all written. {reason}" if run.is_routed else reason

    async def _asked_for(self, caller: Caller, new: NewSprint) -> Plan:
        threshold = merged_threshold(
            (f"guidelines {number}", text) for number, text in enumerate(new.guidelines, 1)
        )
        if new.threshold is not None:
            threshold = parse_threshold(str(new.threshold), "threshold")
        if new.config is None:
            async with self._db.read() as session:
                last = await session.scalar(
                    SprintRun.of(caller.workspace_id).order_by(SprintRun.id.desc()).limit(1)
                )
            config = last.plan.config if last else starting_config()
        else:
            config = config_from_json(new.config, "config")
        empty = routing.route(
            [],
            config,
            installed=new.installed,
            threshold=DEFAULT_THRESHOLD if threshold is None else threshold,
        )
        return empty.model_copy(update={"tickets": await asyncio.to_thread(_given, new.tickets)})

    async def _launch(self, caller: Caller, run: SprintRun, write_labels: bool) -> SprintView:
        job = SprintJob(
            workspace_id=run.workspace_id,
            sprint_id=run.id,
            write_labels=write_labels,
            timing=Timing.of(self._settings),
        )
        try:
            await self._runner.start_sprint(job)
        except Unavailable as error:
            await self.fail(job, str(error))
            raise
        await self._runner.wait_for(job.workflow_id, WAIT_SECONDS)
        return await self.get(caller, run.id)

    async def _find(self, caller: Caller, sprint_id: int) -> SprintRun:
        async with self._db.read() as session:
            return await SprintRun.find(session, caller.workspace_id, sprint_id)

    async def _jira(self, run: SprintRun) -> tuple[int, live.BacklogCredentials]:
        return await self._connections.choose(
            run.workspace_id, live.BacklogCredentials, run.jira_connection_id
        )


def _given(tickets: object) -> list[Ticket]:
    if tickets is None:
        return []
    reading = (
        parse_tickets(tickets, "tickets")
        if isinstance(tickets, str)
        else tickets_from_json(tickets, "tickets")
    )
    if reading.notes:  # a stored plan for one page of a search would pass for the whole sprint
        raise Invalid(f"{reading.notes[0]} Send a list of all its pages, or the query as jql.")
    return _redacted(reading.tickets)


def _redacted(tickets: list[Ticket]) -> list[Ticket]:
    return [
        each.model_copy(update={"summary": redact(each.summary), "description": redact(each.description)})
        for each in tickets
    ]


def _routed(run: SprintRun) -> SprintRun:
    if not run.is_routed:
        raise Conflict(f"Sprint routing {run.id} has no result. {run.error or 'It is still running.'}")
    return run


def _view(run: SprintRun) -> SprintView:
    plan = run.plan
    return SprintView(
        **dict(SprintSummary.model_validate(run)),
        result=plan.result if run.is_routed else None,
        threshold=float(plan.threshold),
        summaries={ticket.id: ticket.summary for ticket in plan.tickets},
        settled=plan.settled,
        labels=run.labels,
    )
