from fastapi import APIRouter, Depends, Response

from api.dependencies import Paged, PathId
from api.web.connections import connection_names
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, require_admin
from turnout.core.roles.credentials import (
    HostCredentials,
)
from turnout.workspaces.repositories import NewRepository, Registry
from turnout.workspaces.repository_options import RepositoryOptions

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


@router.get("/repositories")
async def repositories(visit: Visit, paging: Paged) -> Response:
    return await visit.show(
        "setup/repositories", page=await visit.app.repositories.page(visit.caller, paging)
    )


@router.get("/repositories/new")
async def new_repository(visit: Visit) -> Response:
    form = controls(NewRepository, connection_id=await connection_names(visit, HostCredentials))
    offers = {
        "full_name": {"of": "repositories", "connection_id": "{connection_id}"},
        "project_key": {"of": "projects"},
    } | _statuses_of("{project_key}")
    lead = "Where a project's bugs are fixed. For a repository's own issues, the project is its name."
    return await visit.form(
        "New repository", "POST /api/repositories", "setup/picking", lead=lead, controls=form, offers=offers
    )


@router.get("/repositories/{id}")
async def repository(visit: Visit, id: PathId) -> Response:
    repository = await visit.app.repositories.get(visit.caller, id)
    form = controls(RepositoryOptions, repository.options.model_dump())
    return await visit.form(
        repository.full_name,
        f"PATCH /api/repositories/{id}/options",
        "setup/picking",
        controls=form,
        offers=_statuses_of(repository.project_key),
    )


@router.get("/repositories/{id}/registry")
async def registry(visit: Visit, id: PathId) -> Response:
    repository = await visit.app.repositories.get(visit.caller, id)
    return await visit.form(
        f"Private registry of {repository.full_name}",
        f"PUT /api/repositories/{id}/registry",
        lead="For installing its dependencies. The token replaces any earlier one, and is never shown again.",
        controls=controls(Registry),
    )


def _statuses_of(project_key: str) -> dict[str, dict[str, str]]:
    return {
        name: {"of": "statuses", "project_key": project_key} for name in ("review_status", "merged_status")
    }
