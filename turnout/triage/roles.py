"""Chooses a run's tracker and code host by its mode: live, dry run or local."""

from collections.abc import Callable
from dataclasses import dataclass

from turnout.core.errors import NotConfigured
from turnout.core.roles.code_host import CodeHost
from turnout.core.roles.credentials import HostCredentials, TrackerCredentials
from turnout.core.roles.reviews import Reviews
from turnout.core.roles.tracker import Tracker
from turnout.core.settings import Settings
from turnout.triage.dry_run import DryHost, DryTracker
from turnout.triage.records import Ticket
from turnout.triage.tables import Run
from turnout.workspaces.connections import Connections
from turnout.workspaces.repositories import RepositoryView


@dataclass(frozen=True)
class Roles:
    """Created for each use, so that a renewed token counts at once."""

    settings: Settings
    connections: Connections
    local_tracker: Callable[[Ticket | None], Tracker]
    local_host: Callable[[str], CodeHost]

    async def tracker(self, run: Run) -> Tracker:
        if run.mode == "local":
            return self.local_tracker(run.ticket)
        _, credentials = await self.connections.choose(
            run.workspace_id, TrackerCredentials, run.tracker_connection_id
        )
        tracker = credentials.tracker(self.settings)
        return DryTracker(tracker) if run.mode == "dry_run" else tracker

    async def host(self, run: Run) -> CodeHost:
        if run.mode == "local":
            return self.local_host(run.site)
        if not (repository := run.repository):
            raise NotConfigured(f"Run {run.id} has no repository.")
        host = await self.connections.host(run.workspace_id, repository.connection_id, repository.full_name)
        return DryHost(host) if run.mode == "dry_run" else host

    async def reviews(self, run: Run) -> Reviews:
        assert run.repository, "only a live run has a pull request"
        _, host = await self.connections.choose(
            run.workspace_id, HostCredentials, run.repository.connection_id
        )
        return host.reviews(self.settings, run.repository.full_name)

    async def is_on_trackers_site(self, run: Run, repository: RepositoryView) -> bool:
        _, host = await self.connections.choose(run.workspace_id, HostCredentials, repository.connection_id)
        return host.site.lower() == run.site.lower()

    async def trusted_repository(self, run: Run, repository: RepositoryView) -> str:
        """The one whose writers are trusted. Another site's people are known only by the ticket's own."""
        return repository.full_name if await self.is_on_trackers_site(run, repository) else run.project_key
