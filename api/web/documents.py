from fastapi import APIRouter, Depends, Response

from api.dependencies import Paged, PathId
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, require_admin
from turnout.core.db.paging import Paging
from turnout.knowledge.folders import NewFolder

router = APIRouter(prefix="/setup/documents", route_class=PageRoute, dependencies=[Depends(require_admin)])


@router.get("")
async def documents(visit: Visit, paging: Paged) -> Response:
    return await visit.show(
        "setup/documents",
        page=await visit.app.documents.page(visit.caller, paging),
        folders=(await visit.app.folders.page(visit.caller, Paging())).items,
    )


@router.get("/new")
async def new_folder(visit: Visit) -> Response:
    repositories = (await visit.app.repositories.page(visit.caller, Paging())).items
    ids = {each.full_name: each.id for each in reversed(repositories)}  # one may serve several projects
    return await visit.form(
        "Sync a folder",
        "POST /api/document-folders",
        lead="Its text, Markdown, HTML, PDF and Word files become documents, and follow the repository."
        if ids
        else "There is no repository yet. Add one under Repositories first.",
        submit="Sync",
        controls=controls(NewFolder, repository_id={ids[name]: name for name in sorted(ids)}),
    )


@router.get("/{id}")
async def document(visit: Visit, id: PathId, paging: Paged) -> Response:
    return await visit.show(
        "setup/document",
        document=await visit.app.documents.get(visit.caller, id),
        page=await visit.app.documents.versions(visit.caller, id, paging),
    )
