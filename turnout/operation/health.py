"""Tries each dependency and connection for real."""

import asyncio
from collections.abc import Awaitable
from typing import get_args
from uuid import UUID

from pydantic import BaseModel

from turnout.core.caller import Caller
from turnout.core.errors import NotConfigured, Refused, TurnoutError
from turnout.core.settings import Settings
from turnout.knowledge.sql.connect import database_source
from turnout.llm.embeddings import Embeddings
from turnout.llm.ledger import Purpose
from turnout.llm.models import Models
from turnout.workspaces.clients import composio_client, github_client, jira_client
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import (
    ComposioCredentials,
    Credentials,
    DatabaseCredentials,
    GitHubCredentials,
    JiraCredentials,
)


class Check(BaseModel):
    name: str
    ok: bool
    detail: str
    remedy: str | None = None


async def check(name: str, trial: Awaitable[str | None], remedy: str) -> Check:
    try:
        return Check(name=name, ok=True, detail=await trial or "Answers")
    except TurnoutError as error:
        return Check(name=name, ok=False, detail=str(error), remedy=remedy)


class Health:
    def __init__(
        self, settings: Settings, connections: Connections, models: Models, embeddings: Embeddings
    ) -> None:
        self._embeddings = embeddings
        self._settings = settings
        self._connections = connections
        self._models = models

    async def connection(self, caller: Caller, connection_id: int) -> Check:
        caller.require_admin()
        remedy = f"Run `turnout setup` again, or PATCH /api/connections/{connection_id}."
        try:
            credentials = await self._connections.credentials(caller.workspace_id, connection_id)
        except NotConfigured as error:
            return Check(name=f"Connection {connection_id}", ok=False, detail=str(error), remedy=remedy)
        return await check(
            f"Connection {connection_id} ({credentials.kind})", self.try_out(credentials), remedy
        )

    async def try_out(self, credentials: Credentials) -> str:
        settings = self._settings
        if isinstance(credentials, JiraCredentials):
            user = await jira_client(settings, credentials).myself()
            return f"Signed in to {credentials.site} as {user.name}"
        if isinstance(credentials, GitHubCredentials):
            return f"Signed in as {await github_client(settings, credentials).whoami()}"
        if isinstance(credentials, ComposioCredentials):
            url = await composio_client(settings, credentials).webhook_url()
            return f"Delivers to {url}" if url else "The key works; no webhook URL is set yet"
        if isinstance(credentials, DatabaseCredentials):
            catalogue = await database_source(settings, credentials).catalogue()
            advice = ". It signs in as a superuser: a read-only user is safer" if catalogue.superuser else ""
            return f"Tables that it can read: {len(catalogue.tables)}{advice}"
        model = self._models.open(credentials, "fix", allow_private=settings.allow_private_addresses)
        return await self._models.try_out(model)

    async def encoder(self) -> str:
        encoder = await self._embeddings.require()
        await asyncio.to_thread(encoder.encode, ["Hello"])
        return f"{encoder.name} gives {encoder.dimensions} dimensions"

    async def models(self, workspace_id: UUID) -> str:
        used = [await self._models.choose(workspace_id, purpose) for purpose in get_args(Purpose)]
        return "; ".join([await self._models.try_out(model) for model in dict.fromkeys(used)])

    async def project(self, credentials: JiraCredentials, project_key: str, issue_types: list[str]) -> str:
        project = await jira_client(self._settings, credentials).project(project_key)
        known = {"*", *map(str.casefold, project.issue_types)}
        if unknown := [each for each in issue_types if each.casefold() not in known]:
            has = ", ".join(project.issue_types)
            raise Refused(f"Project {project.key} has no issue type {', '.join(unknown)}. It has: {has}.")
        return f"{project.name} can be read and commented on"

    async def repository(
        self, credentials: GitHubCredentials, full_name: str, base_branch: str | None
    ) -> str:
        github = github_client(self._settings, credentials)
        found = await github.repository(full_name)
        if not found.can_push:
            raise Refused(f"The credentials may read {full_name} but not push to it.")
        branch = base_branch or found.default_branch
        if not await (await github.remote(full_name)).head_of(branch):
            raise Refused(f"{full_name} has no branch {branch}.")
        return f"Can push; fixes start from {branch}"
