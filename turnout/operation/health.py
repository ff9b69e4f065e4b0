"""Tries each dependency and connection for real."""

import asyncio
from collections.abc import Awaitable
from typing import get_args
from uuid import UUID

from pydantic import BaseModel

from turnout.code.git import Remote
from turnout.core.caller import Caller
from turnout.core.errors import NotConfigured, Refused, TurnoutError
from turnout.core.roles.credentials import (
    ChannelCredentials,
    Credentials,
    HostCredentials,
    ServiceCredentials,
    TrackerCredentials,
)
from turnout.core.settings import Settings
from turnout.knowledge.sql.connect import database_source
from turnout.llm import checkup
from turnout.llm.choice import choose
from turnout.llm.embeddings import Embeddings
from turnout.llm.ledger import Purpose
from turnout.llm.models import Models
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import DatabaseCredentials, ModelCredentials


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
            credentials = await self._connections.credentials(
                caller.workspace_id, connection_id, is_test=True
            )
        except NotConfigured as error:
            return Check(name=f"Connection {connection_id}", ok=False, detail=str(error), remedy=remedy)
        if isinstance(credentials, ChannelCredentials):
            remedy = f"Enter its tokens again under Set-up, or PATCH /api/connections/{connection_id}."
        return await check(
            f"Connection {connection_id} ({credentials.kind})", self.try_out(credentials), remedy
        )

    async def try_out(self, credentials: Credentials) -> str:
        settings = self._settings
        if isinstance(credentials, ServiceCredentials):
            return await credentials.check(settings)
        if isinstance(credentials, DatabaseCredentials):
            catalogue = await database_source(settings, credentials).catalogue()
            advice = ". It signs in as a superuser: a read-only user is safer" if catalogue.superuser else ""
            return f"Tables that it can read: {len(catalogue.tables)}{advice}"
        assert isinstance(credentials, ModelCredentials)
        return await checkup.try_out(
            self._models, [choose(settings, credentials, purpose) for purpose in get_args(Purpose)]
        )

    async def encoder(self) -> str:
        encoder = await self._embeddings.require()
        await asyncio.to_thread(encoder.encode, ["Hello"])
        return f"{encoder.name} gives {encoder.dimensions} dimensions"

    async def models(self, workspace_id: UUID) -> str:
        used = [await self._models.choose(workspace_id, purpose) for purpose in get_args(Purpose)]
        return await checkup.try_out(self._models, used)

    async def project(self, credentials: TrackerCredentials, project_key: str, issue_types: list[str]) -> str:
        credentials.require_project(project_key)
        return await credentials.feed(self._settings).check_project(project_key, issue_types)

    async def repository(self, credentials: HostCredentials, full_name: str, base_branch: str | None) -> str:
        host = credentials.host(self._settings, full_name)
        await host.require_push()
        remote = await Remote.on(host)
        branch = base_branch or await remote.default_branch()
        if not await remote.head_of(branch):
            raise Refused(f"{full_name} has no branch {branch}.")
        return f"Can push; fixes start from {branch}"
