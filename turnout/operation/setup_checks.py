"""Checks what set-up has stored, and keeps what was found, for the pages, the API and the commands alike."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from typing import get_args
from uuid import UUID
from zlib import crc32

from pydantic import BaseModel, Field
from sqlalchemy import update

from turnout.agents.recipes import Workflows
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Paging
from turnout.core.errors import Invalid, NotConfigured, Refused, TurnoutError, Unavailable
from turnout.core.fields import MAX_ID
from turnout.core.roles.credentials import ChannelCredentials, HostCredentials
from turnout.core.settings import Settings
from turnout.intake.trackers import Trackers
from turnout.llm.choice import choose
from turnout.llm.ledger import Purpose
from turnout.llm.models import Models
from turnout.operation.health import Check, Health, check
from turnout.routing.tables import Trigger
from turnout.workspaces.connections import Connections
from turnout.workspaces.findings import Finding, StoredFinding, Subject, findings_of
from turnout.workspaces.rates import RateLimiter
from turnout.workspaces.repositories import Repositories, RepositoryView
from turnout.workspaces.tables import Connection, take_turn

Trial = Callable[[], Awaitable[str]]

MODEL_CHECKS_PER_MINUTE = 6  # of the operator's model, since no budget counts them
_MODEL_REMEDY = "Check OPENAI_API_KEY, OPENAI_BASE_URL and TURNOUT_MODEL, or run `turnout setup`."


class ModelView(BaseModel):
    name: str | None = Field(description="The one that chats. Null if none is set.")
    connection_id: int | None = Field(description="Null if the workspace uses the operator's model.")
    health: Finding | None = Field(description="Null if it has not been checked.")


class SetupChecks:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        health: Health,
        connections: Connections,
        repositories: Repositories,
        trackers: Trackers,
        workflows: Workflows,
        models: Models,
        limiter: RateLimiter,
    ) -> None:
        self._settings = settings
        self._db = db
        self._health = health
        self._connections = connections
        self._repositories = repositories
        self._trackers = trackers
        self._workflows = workflows
        self._models = models
        self._limiter = limiter

    async def everything(self, caller: Caller) -> AsyncIterator[Check]:
        yield await self.model(caller)
        for connection in (await self._connections.page(caller, Paging())).items:
            if connection.kind != "model":
                yield await self.connection(caller, connection.id)
        for repository in (await self._repositories.page(caller, Paging())).items:
            yield await self.repository(caller, repository.id)
        for trigger in await self._triggers(caller.workspace_id):
            yield await self.trigger(caller, trigger.id)

    async def connection(self, caller: Caller, id: int) -> Check:
        kind = (await self._connections.get(caller, id)).kind
        remedy = f"Run `turnout setup` again, or PATCH /api/connections/{id}."
        if kind in self._connections.kinds(ChannelCredentials):
            remedy = f"Enter its tokens again under Set-up, or PATCH /api/connections/{id}."

        async def trial() -> str:
            credentials = await self._connections.credentials(caller.workspace_id, id, is_test=True)
            return await self._health.try_out(credentials)

        kept = self._keep(caller.workspace_id, "connection", id, trial)
        return await check(f"Connection {id} ({kind})", kept, remedy)

    async def note_connection(self, caller: Caller, id: int, answer: str) -> None:
        """Stores the result of a check made before saving, since each check of a model costs money."""
        await self._save(await self._begin(caller.workspace_id, "connection", id), Finding.passed(answer))

    async def model(self, caller: Caller) -> Check:
        caller.require_admin()
        workspace_id = caller.workspace_id
        subject, id = await self._model_in_use(workspace_id)
        if subject == "model":
            await self._limiter.admit("model check", str(workspace_id), MODEL_CHECKS_PER_MINUTE)
        kept = self._keep(workspace_id, subject, id, partial(self._health.models, workspace_id))
        return await check("Model", kept, _MODEL_REMEDY)

    async def model_view(self, caller: Caller) -> ModelView:
        caller.require_admin()
        workspace_id = caller.workspace_id
        subject, id = await self._model_in_use(workspace_id)
        own = id if subject == "connection" else None
        try:
            name = (await self._models.choose(workspace_id, "chat")).name
        except NotConfigured:
            return ModelView(name=None, connection_id=own, health=None)
        except Invalid as error:
            return ModelView(name="The model", connection_id=own, health=Finding.failed(str(error)))
        async with self._db.read() as session:
            found = await findings_of(session, workspace_id, subject)
        return ModelView(name=name, connection_id=own, health=found.get(id))

    async def repository(self, caller: Caller, id: int) -> Check:
        name = (await self._repositories.get(caller, id)).full_name
        kept = self._keep(caller.workspace_id, "repository", id, partial(self._try_repository, caller, id))
        remedy = "Fix it on the site, or here with `turnout setup` or `turnout repo set`."
        return await check(f"Repository {name}", kept, remedy)

    async def trigger(self, caller: Caller, id: int) -> Check:
        caller.require_admin()
        async with self._db.read() as session:
            trigger = await Trigger.find(session, caller.workspace_id, id)
        kept = self._keep(caller.workspace_id, "trigger", id, partial(self._try_trigger, trigger))
        remedy = f"Check the connection's access, then run `turnout setup --project {trigger.project_key}`."
        return await check(f"Trigger {id} ({trigger.project_key})", kept, remedy)

    async def unchecked_triggers(self, workspace_id: UUID) -> None:
        """After a poll, which cannot tell a mistyped project or type from a quiet one."""
        async with self._db.read() as session:
            checked = await findings_of(session, workspace_id, "trigger")
        for trigger in await self._triggers(workspace_id):
            if trigger.polled_at and not trigger.poll_failure and trigger.id not in checked:
                stored = await self._begin(workspace_id, "trigger", trigger.id)
                try:
                    await self._save(stored, Finding.passed(await self._try_trigger(trigger)))
                except Unavailable:
                    return  # the next round tries again
                except TurnoutError as error:
                    await self._save(stored, Finding.failed(str(error)))

    async def _model_in_use(self, workspace_id: UUID) -> tuple[Subject, int]:
        """The operator's has no row to change, so its settings make its id, and new ones start unchecked."""
        async with self._db.read() as session:
            if own := await session.scalar(Connection.of(workspace_id).filter_by(kind="model")):
                return "connection", own.id
        choices = []
        for purpose in get_args(Purpose):
            with suppress(TurnoutError):
                choices.append(astuple(choose(self._settings, None, purpose)))
        return "model", crc32(repr(choices).encode()) % MAX_ID

    async def _try_repository(self, caller: Caller, id: int) -> str:
        row = await self._repositories.get(caller, id)
        _, host = await self._connections.choose(caller.workspace_id, HostCredentials, row.connection_id)
        branch = await self._health.push(host, row.full_name, row.options.base_branch)
        found, faults = [f"Can push; fixes start from {branch}"], []
        trials = (
            partial(self._health.commits, host, row.full_name, branch),
            partial(self._try_statuses, caller.workspace_id, row),
        )
        for trial in trials:
            try:
                found.append(await trial())
            except TurnoutError as error:
                faults.append(str(error))
        if faults:
            raise Refused(" ".join(faults))
        return ". ".join(filter(None, found))

    async def _try_statuses(self, workspace_id: UUID, row: RepositoryView) -> str:
        key, options = row.project_key, row.options
        try:
            tracker = await self._trackers.of_project(workspace_id, key)
        except NotConfigured as error:
            return f"Warning: {str(error).rstrip('.')}"
        await self._health.project(tracker, key, [])
        triggers = [each for each in await self._triggers(workspace_id) if each.project_key == key]
        triage = await self._workflows.bug_triage(Caller.operator(workspace_id))
        types = [name for each in triggers if each.workflow_id == triage.id for name in each.issue_types]
        feed, found = tracker.feed(self._settings), []
        for status, after in ((options.review_status, None), (options.merged_status, options.review_status)):
            if status:
                found.append(await feed.check_status(key, status, types or ["Bug"], after=after))
        return ". ".join(filter(None, found))

    async def _try_trigger(self, trigger: Trigger) -> str:
        workspace_id, key = trigger.workspace_id, trigger.project_key
        is_triaged = (
            trigger.workflow_id == (await self._workflows.bug_triage(Caller.operator(workspace_id))).id
        )
        if not (is_triaged or trigger.tracker_connection_id):
            source = await self._connections.credentials(workspace_id, trigger.connection_id)
            return f"{await self._health.try_out(source)}. Without a tracker, {key} itself cannot be checked"
        tracker = await self._trackers.behind(
            workspace_id, trigger.tracker_connection_id or trigger.connection_id
        )
        found = await self._health.project(tracker, key, trigger.issue_types)
        if trigger.poll_failure:
            await tracker.feed(self._settings).changed_tickets(key, now())
            async with self._db.write() as session:
                await session.execute(update(Trigger).filter_by(id=trigger.id).values(poll_failure=None))
        if is_triaged and not await self._repositories.of_project(workspace_id, key):
            raise NotConfigured(f"Project {key} has no repository.")
        return found

    async def _triggers(self, workspace_id: UUID) -> list[Trigger]:
        async with self._db.read() as session:
            return list(await session.scalars(Trigger.of(workspace_id).order_by(Trigger.id)))

    async def _keep(self, workspace_id: UUID, subject: Subject, id: int, trial: Trial) -> str:
        stored = await self._begin(workspace_id, subject, id)
        try:
            answer = await trial()
        except TurnoutError as error:
            await self._save(stored, Finding.failed(str(error)))
            raise
        await self._save(stored, Finding.passed(answer))
        return answer

    async def _begin(self, workspace_id: UUID, subject: Subject, id: int) -> int:
        place = {"workspace_id": workspace_id, "subject": subject, "subject_id": id}
        async with self._db.write() as session:
            await take_turn(session, workspace_id)
            row = await session.scalar(StoredFinding.of(workspace_id).filter_by(**place)) or StoredFinding(
                **place
            )
            session.add(row)
            await session.flush()
            return row.id

    async def _save(self, stored: int, finding: Finding) -> None:
        async with self._db.write() as session:
            await session.execute(update(StoredFinding).filter_by(id=stored).values(dict(finding)))
