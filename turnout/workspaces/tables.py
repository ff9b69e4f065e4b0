from datetime import datetime
from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import JSON, ForeignKey, Index, Text, UniqueConstraint, false
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.caller import Caller, RequestUser, Role
from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned, Table
from turnout.core.roles.channel import Standing
from turnout.workspaces.oidc import SignIn
from turnout.workspaces.repository_options import RepositoryOptions


class Workspace(Table):
    __tablename__ = "workspaces"
    __table_args__ = (UniqueConstraint("issuer", "organization"),)

    id: Mapped[UUID] = mapped_column(primary_key=True, default=uuid4)
    name: Mapped[str] = mapped_column(unique=True)
    issuer: Mapped[str | None]
    organization: Mapped[str | None]
    sign_in: Mapped[SignIn | None] = mapped_column(Document(SignIn))
    monthly_budget_usd: Mapped[float | None]


async def take_turn(session: AsyncSession, workspace_id: UUID) -> None:
    """Starts a write that first checks other rows of the workspace, so that no other write races it."""
    await session.get(Workspace, workspace_id, with_for_update={"key_share": True})


class ApiKey(Owned):
    __tablename__ = "api_keys"
    __table_args__ = (Index(None, "workspace_id"), IDS_NEVER_REUSED)
    noun = "API key"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    key_hash: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role] = mapped_column(Text)
    rate_per_minute: Mapped[int | None]
    revoked_at: Mapped[datetime | None]  # the row stays, so that the same key can never be added again
    created_by: Mapped[str | None]
    may_approve: Mapped[bool] = mapped_column(default=False, server_default=false())

    @property
    def holder(self) -> Caller:
        user = RequestUser(id=f"key:{self.id}", name=self.name, auth_type="api_key")
        return Caller(self.workspace_id, self.role, user, may_approve=self.may_approve)


class Person(Owned):
    __tablename__ = "people"
    __table_args__ = (UniqueConstraint("workspace_id", "user_id"), IDS_NEVER_REUSED)
    noun = "person"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[str]
    name: Mapped[str | None]
    email: Mapped[str | None]
    role: Mapped[Role] = mapped_column(Text)
    seen_at: Mapped[datetime]
    removed_at: Mapped[datetime | None]
    may_approve: Mapped[bool] = mapped_column(default=False, server_default=false())
    # Only of those who come through a channel: what they are there, and were when an admin gave them a role.
    standing: Mapped[Standing | None] = mapped_column(Text)
    admitted_as: Mapped[Standing | None] = mapped_column(Text)

    @property
    def is_shut_out(self) -> bool:
        return self.standing not in (None, "member", self.admitted_as)

    @property
    def label(self) -> str:
        return self.email or self.name or self.user_id


class Pass(Owned):
    """A session or a link. It belongs either to an API key, and ends with it, or to a person."""

    __tablename__ = "sign_in_passes"
    __table_args__ = (Index(None, "expires_at"), IDS_NEVER_REUSED)
    noun = "sign-in"

    id: Mapped[int] = mapped_column(primary_key=True)
    token_hash: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[Literal["session", "link"]] = mapped_column(Text)
    key_hash: Mapped[str | None]
    person: Mapped[Caller | None] = mapped_column(Document(Caller))
    user_id: Mapped[str | None]  # the person's
    address: Mapped[str | None]
    user_agent: Mapped[str | None]
    expires_at: Mapped[datetime]


class Connection(Owned):
    __tablename__ = "connections"
    __table_args__ = (Index(None, "workspace_id", "kind"), IDS_NEVER_REUSED)
    noun = "connection"

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    config: Mapped[dict[str, Any]] = mapped_column(JSON)
    sealed_secrets: Mapped[str]
    sealed_old_webhook_secret: Mapped[str | None]
    old_webhook_secret_until: Mapped[datetime | None]
    failures: Mapped[int] = mapped_column(default=0, server_default="0")  # of its calls, in a row
    last_failure: Mapped[str | None]
    paused_until: Mapped[datetime | None]
    polled_at: Mapped[datetime | None]
    registered_at_url: Mapped[str | None]  # the public URL that Turnout's own webhook there delivers to


class Repository(Owned):
    __tablename__ = "repositories"
    __table_args__ = (UniqueConstraint("workspace_id", "project_key", "component"), IDS_NEVER_REUSED)
    noun = "repository"

    id: Mapped[int] = mapped_column(primary_key=True)
    connection_id: Mapped[int] = mapped_column(ForeignKey("connections.id"))
    full_name: Mapped[str]
    project_key: Mapped[str]
    component: Mapped[str]  # empty for the project's default repository
    options: Mapped[RepositoryOptions] = mapped_column(Document(RepositoryOptions))
    sealed_registry: Mapped[str | None]  # the token of a private package registry
