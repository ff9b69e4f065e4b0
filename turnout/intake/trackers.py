"""Which tracker a project is in, and what the connected sites have for set-up to offer."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar
from uuid import UUID

from pydantic import BaseModel, Field

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page
from turnout.core.errors import Invalid, NotConfigured, TurnoutError
from turnout.core.redaction import redact
from turnout.core.roles.credentials import (
    ForwarderCredentials,
    HostCredentials,
    SiteCredentials,
    TrackerCredentials,
)
from turnout.core.settings import Settings
from turnout.routing.tables import Trigger
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Repository

Listed = Literal["projects", "issue_types", "statuses", "repositories"]
Site = TypeVar("Site", bound=SiteCredentials)


class Choice(BaseModel):
    value: str
    label: str


class Choices(Page[Choice]):
    failures: list[str] = Field(default_factory=list, description="Each site that is left out, and why.")


class Trackers:
    def __init__(self, settings: Settings, db: Database, connections: Connections) -> None:
        self._settings = settings
        self._db = db
        self._connections = connections

    async def behind(self, workspace_id: UUID, connection_id: int) -> TrackerCredentials:
        """The connection itself, or the tracker whose tickets it forwards."""
        source = await self._connections.credentials(workspace_id, connection_id)
        if isinstance(source, ForwarderCredentials):
            kind = self._connections.kinds(TrackerCredentials)[source.tracker_kind]
            return (await self._connections.choose(workspace_id, kind, None))[1]
        if not isinstance(source, TrackerCredentials):
            raise Invalid(f"Connection {connection_id} is of kind {source.kind}, which has no tickets.")
        return source

    async def of_project(self, workspace_id: UUID, key: str) -> TrackerCredentials:
        """That of its trigger, else its repository's own site, else the only one with such keys."""
        trackers = await self._connections.of_kind(workspace_id, TrackerCredentials)
        fitting = {id: each for id, each in trackers.items() if each.has_project_like(key)}
        async with self._db.read() as session:
            triggers = await session.scalars(Trigger.of(workspace_id).filter_by(project_key=key))
            likely = [each.tracker_connection_id for each in triggers]
            repositories = await session.scalars(Repository.of(workspace_id).filter_by(project_key=key))
            likely += [each.connection_id for each in repositories]
        if found := next((fitting[id] for id in likely if id in fitting), None):
            return found
        if len(fitting) == 1:
            return fitting.popitem()[1]
        if fitting:
            raise NotConfigured(f"{key} could be in several trackers. Add a trigger, which names one.")
        raise NotConfigured(f"No connected tracker has projects such as {key}.")

    async def choices(
        self, caller: Caller, listed: Listed, connection_id: int | None, project_key: str | None
    ) -> Choices:
        caller.require_admin()
        workspace_id = caller.workspace_id
        if listed == "repositories":
            hosts = list((await self._connections.of_kind(workspace_id, HostCredentials)).values())
            if connection_id:
                hosts = [(await self._connections.choose(workspace_id, HostCredentials, connection_id))[1]]
            return await _from_each(hosts, self._repositories)
        named = await self.behind(workspace_id, connection_id) if connection_id else None
        if listed == "projects":
            trackers = await self._connections.of_kind(workspace_id, TrackerCredentials)
            return await _from_each([named] if named else list(trackers.values()), self._projects)
        if not project_key:
            raise Invalid("Give project_key: types and statuses belong to a project.")
        tracker = named or await self.of_project(workspace_id, project_key)
        tracker.require_project(project_key)
        feed = tracker.feed(self._settings)
        names = await (feed.statuses if listed == "statuses" else feed.issue_types)(project_key)
        return Choices(items=[Choice(value=name, label=name) for name in names])

    async def _repositories(self, host: HostCredentials) -> dict[str, str]:
        return dict.fromkeys(await host.repositories(self._settings), host.title)

    async def _projects(self, tracker: TrackerCredentials) -> dict[str, str]:
        return await tracker.feed(self._settings).projects()


async def _from_each(sites: list[Site], labels_of: Callable[[Site], Awaitable[dict[str, str]]]) -> Choices:
    """A site that fails does not hide the others' choices. If it is the only one, its error is raised."""
    choices = Choices(items=[])
    answers = await asyncio.gather(*map(labels_of, sites), return_exceptions=True)
    for site, answer in zip(sites, answers, strict=True):
        if isinstance(answer, TurnoutError) and len(sites) > 1:
            choices.failures.append(redact(f"{site.title} ({site.site}) is left out. {answer}"))
        elif isinstance(answer, BaseException):
            raise answer
        else:
            choices.items += [Choice(value=value, label=label) for value, label in answer.items()]
    return choices
