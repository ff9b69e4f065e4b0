from fastapi import APIRouter

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import Page
from turnout.knowledge.folders import FolderView, NewFolder

router = APIRouter(prefix="/api/document-folders", tags=["Documents"])


@router.post("", status_code=201)
async def add_folder(app: App, caller: Who, new: NewFolder) -> FolderView:
    """Keeps a repository's folder in step as documents. Waits up to 10 s for the first sync."""
    return await app.folders.add(caller, new)


@router.get("")
async def list_folders(app: App, caller: Who, paging: Paged) -> Page[FolderView]:
    return await app.folders.page(caller, paging)


@router.get("/{id}")
async def show_folder(app: App, caller: Who, id: PathId) -> FolderView:
    return await app.folders.get(caller, id)


@router.post("/{id}/sync")
async def sync_folder(app: App, caller: Who, id: PathId) -> FolderView:
    return await app.folders.sync(caller, id)


@router.delete("/{id}", status_code=204)
async def delete_folder(app: App, caller: Who, id: PathId) -> None:
    await app.folders.delete(caller, id)
