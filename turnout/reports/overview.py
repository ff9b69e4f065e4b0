"""The workspace as it is now: what it holds, who is in it, and whether Turnout is well."""

import asyncio
from collections.abc import Awaitable
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from turnout.agents.tables import Agent, Workflow
from turnout.core.caller import Caller, RequestUser, Role
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.envelope import TICKET_SOURCES
from turnout.core.errors import Unavailable
from turnout.core.jobs import Runner
from turnout.core.redis import OptionalRedis
from turnout.core.requests import Request
from turnout.knowledge.tables import IS_CURRENT, StoredDocument
from turnout.llm.embeddings import Embeddings
from turnout.llm.models import Models
from turnout.operation.health import Check, check
from turnout.triage.records import UNFINISHED
from turnout.triage.tables import Run
from turnout.workspaces.tables import ApiKey, Connection, Repository, Workspace

CHECK_SECONDS = 5
MAX_PEOPLE = 1000


class WorkspaceInfo(BaseModel):
    id: UUID
    name: str
    created_at: datetime
    you: RequestUser
    your_role: Role
    agents: int
    workflows: int
    documents: int
    repositories: int
    connections: list[str] = Field(description="The kinds that are set up.")


class Member(BaseModel):
    user_id: str
    kind: Literal["api_key", "person"]
    name: str | None
    email: str | None = None
    role: Role | None = Field(None, description="A person's role is in their token, and is not kept.")
    requests: int = 0
    last_request_at: datetime | None = None


class Members(BaseModel):
    items: list[Member]


class SystemHealth(BaseModel):
    ok: bool
    checks: list[Check]
    pending_requests: int
    unrouted_requests: int
    running_triage_runs: int
    failed_requests_last_day: int


class Overview:
    def __init__(
        self, db: Database, redis: OptionalRedis, runner: Runner, models: Models, embeddings: Embeddings
    ) -> None:
        self._db = db
        self._redis = redis
        self._runner = runner
        self._models = models
        self._embeddings = embeddings

    async def workspace(self, caller: Caller) -> WorkspaceInfo:
        id = caller.workspace_id
        counted = {
            "agents": Agent,
            "workflows": Workflow,
            "repositories": Repository,
        }
        async with self._db.read() as session:
            row = await session.get_one(Workspace, id)
            counts = {
                name: await session.scalar(select(func.count()).select_from(table).filter_by(workspace_id=id))
                or 0
                for name, table in counted.items()
            }
            documents = select(func.count()).where(StoredDocument.workspace_id == id, IS_CURRENT)
            counts["documents"] = await session.scalar(documents) or 0
            kinds = sorted(
                await session.scalars(select(Connection.kind).filter_by(workspace_id=id).distinct())
            )
        return WorkspaceInfo(
            id=id,
            name=row.name,
            created_at=row.created_at,
            you=caller.user,
            your_role=caller.role,
            connections=kinds,
            **counts,
        )

    async def team(self, caller: Caller) -> Members:
        """Live API keys, and the signed-in people who have made a request."""
        caller.require_admin()
        seen = (
            select(func.count().label("requests"), func.max(Request.number).label("last"))
            .where(Request.workspace_id == caller.workspace_id)
            .where(Request.source.not_in(TICKET_SOURCES))
            .group_by(Request.user_id)
            .subquery()
        )
        latest = select(Request, seen.c.requests).join(seen, seen.c.last == Request.number)
        async with self._db.read() as session:
            keys = await session.scalars(
                ApiKey.of(caller.workspace_id).filter_by(revoked_at=None).order_by(ApiKey.id)
            )
            members = {
                f"key:{key.id}": Member(user_id=f"key:{key.id}", kind="api_key", name=key.name, role=key.role)
                for key in keys
            }
            for request, count in await session.execute(
                latest.order_by(Request.number.desc()).limit(MAX_PEOPLE)
            ):
                user = request.envelope.user
                if user.auth_type in ("jwt", "channel"):
                    members[user.id] = Member(
                        user_id=user.id, kind="person", name=user.name, email=user.email
                    )
                if member := members.get(user.id):
                    member.requests, member.last_request_at = count, request.created_at
        return Members(items=list(members.values()))

    async def health(self, caller: Caller) -> SystemHealth:
        """Calls no outside service, so it is quick and costs nothing."""
        trials = {
            "Database": self._db.ping(),
            "Temporal": self._runner.ping(),
            "Redis": self._redis.ping(),
            "Encoder": self._encoder(),
            "Model": self._model(caller.workspace_id),
        }
        remedy = "The operator can learn more with `turnout doctor`."
        checks = await asyncio.gather(*(check(name, _in_time(each), remedy) for name, each in trials.items()))
        if not caller.is_admin:  # errors name the operator's hosts
            checks = [
                each if each.ok else each.model_copy(update={"detail": "Not working"}) for each in checks
            ]
        requests = select(func.count()).where(Request.workspace_id == caller.workspace_id)
        counts = {
            "pending_requests": requests.where(Request.status == "pending"),
            "unrouted_requests": requests.where(Request.status == "unrouted"),
            "failed_requests_last_day": requests.where(
                Request.work_status == "failed", Request.created_at > now() - timedelta(days=1)
            ),
            "running_triage_runs": select(func.count()).where(
                Run.workspace_id == caller.workspace_id, Run.status.in_(UNFINISHED)
            ),
        }
        async with self._db.read() as session:
            backlog = {name: await session.scalar(query) or 0 for name, query in counts.items()}
        return SystemHealth(ok=all(each.ok for each in checks), checks=checks, **backlog)

    async def _encoder(self) -> str:
        return f"{(await self._embeddings.require()).name} is loaded"

    async def _model(self, workspace_id: UUID) -> str:
        return f"{(await self._models.choose(workspace_id, 'chat')).name} is set; it was not called"


async def _in_time(trial: Awaitable[str | None]) -> str | None:
    try:
        return await asyncio.wait_for(trial, CHECK_SECONDS)
    except TimeoutError:
        raise Unavailable(f"No answer in {CHECK_SECONDS} s.") from None
