"""An activity's hold on a run: its stored state, its outside services and its right to write."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import update

from turnout.code.git import Remote
from turnout.core.db.database import Database
from turnout.core.errors import Conflict
from turnout.core.settings import Settings
from turnout.integrations.github.client import GitHubClient
from turnout.integrations.jira.client import JiraClient
from turnout.llm.ledger import Account
from turnout.llm.models import Models
from turnout.triage.tables import Run
from turnout.triage.testbeds import Testbeds
from turnout.workspaces.clients import github_client, jira_client
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import GitHubCredentials, JiraCredentials
from turnout.workspaces.repositories import Repositories, RepositoryView
from turnout.workspaces.repository_options import RepositoryOptions

Value = TypeVar("Value")


class Superseded(Conflict):
    """Temporal gave up on this activity, and a newer one has taken the run."""


def stored(value: Value | None) -> Value:
    assert value is not None, "an earlier step stores this"
    return value


@dataclass
class Attempt:
    run: Run
    settings: Settings
    db: Database
    connections: Connections
    repositories: Repositories
    models: Models
    testbeds: Testbeds
    has_written: bool = False

    @property
    def account(self) -> Account:
        return Account(self.run.workspace_id, "fix", request_id=self.run.request_id, run_id=self.run.id)

    @property
    def repository(self) -> RepositoryView:
        return stored(self.run.repository)

    @property
    def options(self) -> RepositoryOptions:
        run = self.run
        return run.repository.options if run.repository else run.local_options or RepositoryOptions()

    async def jira(self) -> JiraClient:
        run = self.run
        _, credentials = await self.connections.choose(
            run.workspace_id, JiraCredentials, run.jira_connection_id
        )
        return jira_client(self.settings, credentials)

    async def github(self) -> GitHubClient:
        connection_id = self.repository.connection_id
        _, credentials = await self.connections.choose(
            self.run.workspace_id, GitHubCredentials, connection_id
        )
        return github_client(self.settings, credentials)

    async def remote(self) -> Remote:
        if self.run.mode == "local":
            return Remote(self.run.site)
        return await (await self.github()).remote(self.repository.full_name)

    async def save(self, **values: Any) -> None:
        ours = update(Run).filter_by(id=self.run.id, fence=self.run.fence)
        async with self.db.write() as session:
            if not await session.scalar(ours.values(fence=self.run.fence, **values).returning(Run.id)):
                raise Superseded("A newer try has taken over this run.")
        for name, value in values.items():
            setattr(self.run, name, value)

    async def write(self, effect: Callable[[], Coroutine[Any, Any, Value]]) -> Value:
        """Make one outside write, if the fence allows it.

        A cancellation waits for it: otherwise the undo could look before the write lands.
        """
        await self.save()
        self.has_written = True
        task = asyncio.create_task(effect())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.gather(task, return_exceptions=True)
            raise

    async def comment_once(self, kind: str, body: str) -> None:
        """Jira has no idempotency key, so each comment is signed, and looked for first."""
        run, jira = self.run, await self.jira()
        reference = f"{run.marker}-{kind}"
        signed = [each for each in await jira.comments(run.issue_key) if reference in each.body]
        if signed:
            own_id = (await jira.myself()).id
            if any(each.author and each.author.id == own_id for each in signed):
                return
        text = f"{body}\n\n_Turnout, attempt {run.attempt}, {reference}_"
        internal = run.ticket is None or run.ticket.service_desk  # when in doubt, customers see nothing
        await self.write(lambda: jira.add_comment(run.issue_key, text, internal=internal))


Hold = Callable[[Run], Attempt]  # gives a run the services that work on it
