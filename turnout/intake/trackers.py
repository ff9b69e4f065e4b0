"""Which tracker a project is in, and what the connected sites have for set-up to offer."""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.errors import Invalid, NotConfigured
from turnout.core.roles.credentials import ForwarderCredentials, HostCredentials, TrackerCredentials
from turnout.core.settings import Settings
from turnout.routing.tables import Trigger
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Repository

Listed = Literal["projects", "issue_types", "statuses", "repositories"]


class Choice(BaseModel):
    value: str
    label: str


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
    ) -> list[Choice]:
        caller.require_admin()
        workspace_id, settings = caller.workspace_id, self._settings
        if listed == "repositories":
            hosts = list((await self._connections.of_kind(workspace_id, HostCredentials)).values())
            if connection_id:
                hosts = [(await self._connections.choose(workspace_id, HostCredentials, connection_id))[1]]
            return [
                Choice(value=name, label=host.title)
                for host in hosts
                for name in await host.repositories(settings)
            ]
        named = await self.behind(workspace_id, connection_id) if connection_id else None
        if listed == "projects":
            trackers = await self._connections.of_kind(workspace_id, TrackerCredentials)
            return [
                Choice(value=key, label=name)
                for tracker in ([named] if named else trackers.values())
                for key, name in (await tracker.feed(settings).projects()).items()
            ]
        if not project_key:
            raise Invalid("Give project_key: types and statuses belong to a project.")
        tracker = named or await self.of_project(workspace_id, project_key)
        tracker.require_project(project_key)
        feed = tracker.feed(settings)
        names = await (feed.statuses if listed == "statuses" else feed.issue_types)(project_key)
        return [Choice(value=name, label=name) for name in names]
