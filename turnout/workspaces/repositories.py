import json
import re
from collections.abc import Sequence
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator, Field, SecretStr, StringConstraints
from sqlalchemy import delete
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, NotConfigured
from turnout.core.fields import BaseUrl, Id, Input, Name, ProjectKey, Token, View, pasted
from turnout.core.pasted import repository_name
from turnout.core.roles.credentials import HostCredentials
from turnout.core.settings import Settings
from turnout.testbed import RegistryToken
from turnout.workspaces.changes import Verb, record
from turnout.workspaces.cipher import Cipher
from turnout.workspaces.connections import Connections
from turnout.workspaces.findings import Checked, add_health, forget, forget_faults
from turnout.workspaces.repository_options import CHECKED_OPTIONS, RepositoryOptions
from turnout.workspaces.tables import Repository, take_turn


def _owner_and_name(text: str) -> str:
    if not re.fullmatch(r"[\w-][\w.-]*/\.*[\w-][\w.-]*", text, re.ASCII):
        raise ValueError("must be written as owner/name")
    return text


FullName = Annotated[
    str, StringConstraints(max_length=200), AfterValidator(_owner_and_name), pasted(repository_name)
]


class NewRepository(Input):
    full_name: FullName = Field(description="owner/name, or its address.")
    project_key: ProjectKey = Field(description="Such as PILOT, or owner/name for a repository's issues.")
    component: Name | None = Field(
        None, description="Or an issue's label. Leave out for the project's default repository."
    )
    connection_id: Id | None = Field(None, description="The workspace's only code host if left out.")
    options: RepositoryOptions = Field(default_factory=RepositoryOptions)


class Registry(Input):
    url: BaseUrl
    token: Token = Field(description="It should be read-only: the install's scripts can see it.")
    username: Name = "__token__"


class RepositoryView(View):
    id: int
    connection_id: int
    full_name: str
    project_key: str
    component: str
    options: RepositoryOptions


class CheckedRepository(RepositoryView, Checked):
    """Apart from `RepositoryView`, of which each run keeps a copy."""


class Repositories:
    def __init__(self, settings: Settings, db: Database, connections: Connections) -> None:
        self._cipher = Cipher(settings.encryption_keys)
        self._db = db
        self._connections = connections

    async def create(self, caller: Caller, new: NewRepository, *, replace: bool = False) -> RepositoryView:
        """With `replace`, what serves this project and component now is pointed at the new repository."""
        caller.require_admin()
        connection_id, _ = await self._connections.choose(
            caller.workspace_id, HostCredentials, new.connection_id
        )
        component = new.component or ""
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            siblings = await session.scalars(
                Repository.of(caller.workspace_id).filter_by(project_key=new.project_key)
            )
            row = next((each for each in siblings if each.component.casefold() == component.casefold()), None)
            if row and not replace:
                raise Conflict(
                    f"{row.full_name} (repository {row.id}) already serves that project and component."
                )
            before = _fields(row) if row else None
            if row is None:
                row = Repository(
                    workspace_id=caller.workspace_id, project_key=new.project_key, options=new.options
                )
            if row.full_name != new.full_name:
                row.sealed_registry = None  # it was entered for the other repository's scripts
            row.connection_id, row.full_name, row.component = connection_id, new.full_name, component
            row.options = _merged(row.options, new.options)
            session.add(row)
            await session.flush()
            await forget(session, caller.workspace_id, "repository", row.id)
            await forget_faults(session, caller.workspace_id, "trigger")
            _record(session, caller, row, before)
        return RepositoryView.model_validate(row)

    async def set_options(
        self, caller: Caller, repository_id: int, changes: RepositoryOptions
    ) -> RepositoryView:
        caller.require_admin()
        async with self._db.write() as session:
            row = await Repository.find(session, caller.workspace_id, repository_id, lock=True)
            before, row.options = _fields(row), _merged(row.options, changes)
            if any(before[name] != getattr(row.options, name) for name in CHECKED_OPTIONS):
                await forget(session, caller.workspace_id, "repository", row.id)
            _record(session, caller, row, before)
        return RepositoryView.model_validate(row)

    async def set_registry(self, caller: Caller, repository_id: int, registry: Registry | None) -> None:
        caller.require_admin()
        sealed = None
        if registry:
            token = RegistryToken(registry.url, registry.token.get_secret_value(), registry.username)
            sealed = self._cipher.seal(json.dumps(vars(token)), caller.workspace_id)
        async with self._db.write() as session:
            row = await Repository.find(session, caller.workspace_id, repository_id, lock=True)
            before, row.sealed_registry = _fields(row), sealed
            _record(session, caller, row, before)

    async def registry_token(self, workspace_id: UUID, repository_id: int | None) -> RegistryToken | None:
        async with self._db.read() as session:
            row = await session.scalar(Repository.of(workspace_id).filter_by(id=repository_id))
        if row is None or row.sealed_registry is None:
            return None
        return RegistryToken(**json.loads(self._cipher.open(row.sealed_registry, workspace_id)))

    async def get(self, caller: Caller, repository_id: int) -> RepositoryView:
        caller.require_admin()
        async with self._db.read() as session:
            row = await Repository.find(session, caller.workspace_id, repository_id)
        return RepositoryView.model_validate(row)

    async def page(self, caller: Caller, paging: Paging) -> Page[CheckedRepository]:
        caller.require_admin()
        query = Repository.of(caller.workspace_id)
        async with self._db.read() as session:
            page = await read_page(session, query, Repository.id, paging, CheckedRepository.model_validate)
            await add_health(session, caller.workspace_id, "repository", page.items)
        return page

    async def delete(self, caller: Caller, repository_id: int) -> None:
        caller.require_admin()
        async with self._db.write() as session:
            row = await Repository.find(session, caller.workspace_id, repository_id, lock=True)
            record(session, caller, "deleted", "repository", row.id, row.full_name)
            await forget(session, caller.workspace_id, "repository", row.id)
            await forget(session, caller.workspace_id, "trigger")
            try:
                await session.execute(delete(Repository).filter_by(id=row.id))
            except IntegrityError:
                raise Conflict(
                    f"A folder of {row.full_name} is kept in step as documents. Remove it from those first."
                ) from None

    async def of_project(self, workspace_id: UUID, project_key: str) -> list[RepositoryView]:
        async with self._db.read() as session:
            rows = await session.scalars(Repository.of(workspace_id).filter_by(project_key=project_key))
            return [RepositoryView.model_validate(row) for row in rows]

    async def for_ticket(
        self, workspace_id: UUID, project_key: str, components: Sequence[str]
    ) -> RepositoryView:
        """The repository of the ticket's first component that has one, else the project's default."""
        serving = {
            each.component.casefold(): each for each in await self.of_project(workspace_id, project_key)
        }
        for component in [*components, ""]:
            if repository := serving.get(component.casefold()):
                return repository
        if not serving:
            raise NotConfigured(f"Project {project_key} has no repository. Add one with `turnout setup`.")
        known = ", ".join(each.component for each in serving.values())
        raise NotConfigured(
            f"Project {project_key} has repositories only for these components: {known}. "
            "Give the ticket one of them, or add a default repository."
        )


def _fields(row: Repository) -> dict[str, object]:
    place = RepositoryView.model_validate(row).model_dump(exclude={"id", "options"})
    return place | dict(row.options) | {"registry": row.sealed_registry and SecretStr(row.sealed_registry)}


def _record(session: AsyncSession, caller: Caller, row: Repository, before: dict[str, object] | None) -> None:
    verb: Verb = "changed" if before else "created"
    before = before or dict(RepositoryOptions())  # so that only the options that were chosen are listed
    record(session, caller, verb, "repository", row.id, row.full_name, before=before, after=_fields(row))


def _merged(options: RepositoryOptions, changes: RepositoryOptions) -> RepositoryOptions:
    return options.model_copy(update={name: getattr(changes, name) for name in changes.model_fields_set})
