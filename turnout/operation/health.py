"""Tries each dependency and connection for real."""

import asyncio
from collections.abc import Awaitable
from typing import get_args
from uuid import UUID

from pydantic import BaseModel

from turnout.code.git import Remote
from turnout.core.errors import Refused, TurnoutError
from turnout.core.roles.code_host import Author
from turnout.core.roles.credentials import (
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
from turnout.workspaces.credentials import DatabaseCredentials, ModelCredentials

_A_FIX = "fix/turnout-check"  # never made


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
    """What it tries need not be stored yet."""

    def __init__(self, settings: Settings, models: Models, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._settings = settings
        self._models = models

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

    async def push(self, credentials: HostCredentials, full_name: str, base_branch: str | None) -> str:
        """Gives the branch that fixes start from."""
        host = credentials.host(self._settings, full_name)
        await host.require_push()
        remote = await Remote.on(host)
        branch = base_branch or await remote.default_branch()
        if not (head := await remote.head_of(branch)):
            raise Refused(f"{full_name} has no branch {branch}.")
        try:  # the API tells what the account may do, and its token may be allowed less
            await remote.try_push(_A_FIX, like=head)
        except Refused as error:
            raise Refused(f"The credentials may read {full_name} but not push to it. {error}") from None
        if remote.author.signing_key:
            await remote.try_signing(like=head)
        return branch

    async def commits(self, credentials: HostCredentials, full_name: str, base_branch: str) -> str:
        author = (await credentials.host(self._settings, full_name).access()).author
        if author.signing_key:
            if author.email == Author.email:
                raise Refused(
                    f"{credentials.title} cannot verify a signature until the connection has a commit email."
                )
            return f"Commits are signed, by {author.name} <{author.email}>"
        remedy = f"give the {credentials.title} connection a signing key and a commit email"
        demands = {
            each: await credentials.requires_signatures(self._settings, full_name, each)
            for each in (_A_FIX, base_branch)
        }
        if any(demands.values()):
            where = base_branch if demands[base_branch] else "fix/ branches"
            raise Refused(f"{full_name} requires signed commits on {where}: {remedy}.")
        if None in demands.values():
            return (
                f"Warning: {base_branch} has rules that only an administrator can read. "
                f"If they require signed commits, {remedy}"
            )
        return ""
