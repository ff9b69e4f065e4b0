from fastapi import APIRouter

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import Page
from turnout.workspaces.changes import ChangeView, Kind
from turnout.workspaces.keys import CreatedKey, KeyChanges, KeyView, NewKey
from turnout.workspaces.people import PersonChanges, PersonView
from turnout.workspaces.sessions import SessionView

router = APIRouter(prefix="/api", tags=["Access"])


@router.post("/keys", status_code=201)
async def create_key(app: App, caller: Who, new: NewKey) -> CreatedKey:
    return await app.keys.create(caller, new)


@router.get("/keys")
async def list_keys(app: App, caller: Who, paging: Paged) -> Page[KeyView]:
    return await app.keys.page(caller, paging)


@router.patch("/keys/{id}")
async def change_key(app: App, caller: Who, id: PathId, changes: KeyChanges) -> KeyView:
    return await app.keys.change(caller, id, changes)


@router.delete("/keys/{id}", status_code=204)
async def revoke_key(app: App, caller: Who, id: PathId) -> None:
    """Permanent. Its sessions and streams end."""
    await app.keys.revoke(caller, id)


@router.get("/sessions")
async def list_sessions(app: App, caller: Who, paging: Paged) -> Page[SessionView]:
    """The browsers that are signed in, the newest first."""
    return await app.authenticator.sessions.page(caller, paging)


@router.delete("/sessions/{id}", status_code=204)
async def end_session(app: App, caller: Who, id: PathId) -> None:
    await app.authenticator.sessions.revoke(caller, id)


@router.get("/people")
async def list_people(app: App, caller: Who, paging: Paged) -> Page[PersonView]:
    """Those who have come through the workspace's issuer, or written in its Slack."""
    return await app.people.page(caller, paging)


@router.patch("/people/{id}")
async def change_person(app: App, caller: Who, id: PathId, changes: PersonChanges) -> PersonView:
    return await app.people.change(caller, id, changes)


@router.delete("/people/{id}")
async def remove_person(app: App, caller: Who, id: PathId, revoke_keys: bool = False) -> PersonView:
    """Ends their sessions and refuses their tokens. The keys that they made stay, unless `revoke_keys`."""
    return await app.people.remove(caller, id, revoke_keys=revoke_keys)


@router.post("/people/{id}/restore")
async def restore_person(app: App, caller: Who, id: PathId) -> PersonView:
    return await app.people.restore(caller, id)


@router.get("/changes")
async def list_changes(app: App, caller: Who, paging: Paged, kind: Kind | None = None) -> Page[ChangeView]:
    """Who changed keys, connections and options, the newest first."""
    return await app.changes.page(caller, paging, kind)
