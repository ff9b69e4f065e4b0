from contextlib import suppress
from typing import Any

from fastapi import APIRouter

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import Page
from turnout.core.errors import Unavailable
from turnout.core.fields import Id, ProjectKey
from turnout.intake.trackers import Choices, Listed
from turnout.intake.triggers import NewTrigger, TriggerView, Webhook, WebhookOptions
from turnout.intake.webhook_secrets import ChangedConnection, Rotated, Rotation
from turnout.operation.health import Check
from turnout.operation.setup_checks import ModelView
from turnout.services import AnyCredentials
from turnout.workspaces.connections import ConnectionView, CreatedConnection
from turnout.workspaces.model_terms import BudgetView, NewBudget
from turnout.workspaces.repositories import CheckedRepository, NewRepository, Registry, RepositoryView
from turnout.workspaces.repository_options import RepositoryOptions

router = APIRouter(prefix="/api", tags=["Set-up"])


@router.get("/budget")
async def get_budget(app: App, caller: Who) -> BudgetView:
    return await app.model_terms.budget(caller)


@router.put("/budget")
async def set_budget(app: App, caller: Who, new: NewBudget) -> BudgetView:
    """A model call that could pass it is refused."""
    return await app.model_terms.set_budget(caller, new)


@router.get("/model")
async def get_model(app: App, caller: Who) -> ModelView:
    return await app.setup_checks.model_view(caller)


@router.post("/model/test")
async def test_model(app: App, caller: Who) -> Check:
    """Asks the workspace's model, or else the operator's, to call a tool."""
    return await app.setup_checks.model(caller)


@router.get("/choices")
async def list_choices(
    app: App,
    caller: Who,
    of: Listed = "projects",
    connection_id: Id | None = None,
    project_key: ProjectKey | None = None,
) -> Choices:
    """What the connected sites have, on one page. Types and statuses need `project_key`."""
    return await app.trackers.choices(caller, of, connection_id, project_key)


@router.post("/connections", status_code=201)
async def create_connection(app: App, caller: Who, credentials: AnyCredentials) -> CreatedConnection:
    """Stores it, encrypted, without calling it."""
    return await app.connections.create(caller, credentials)


@router.get("/connections")
async def list_connections(app: App, caller: Who, paging: Paged) -> Page[ConnectionView]:
    return await app.connections.page(caller, paging)


@router.patch("/connections/{id}")
async def change_connection(app: App, caller: Who, id: PathId, changes: dict[str, Any]) -> ChangedConnection:
    """Takes the fields that creation takes, and null removes one. A new base_url needs the secret again."""
    return await app.webhook_secrets.change_connection(caller, id, changes)


@router.delete("/connections/{id}", status_code=204)
async def delete_connection(app: App, caller: Who, id: PathId) -> None:
    """A Composio connection takes its toolkits with it."""
    await app.connections.delete(caller, id)
    await app.tool_servers.delete_unconnected(caller)


@router.post("/connections/{id}/test")
async def test_connection(app: App, caller: Who, id: PathId) -> Check:
    """Calls it, and keeps the result as its `health`."""
    return await app.setup_checks.connection(caller, id)


@router.post("/connections/{id}/webhook")
async def register_webhook(
    app: App, caller: Who, id: PathId, options: WebhookOptions | None = None
) -> Webhook:
    """Has the service deliver to Turnout. 409 if Composio delivers elsewhere, unless `replace`."""
    return await app.triggers.register_webhook(caller, id, options or WebhookOptions())


@router.post("/connections/{id}/webhook-secret")
async def rotate_webhook_secret(
    app: App, caller: Who, id: PathId, options: Rotation | None = None
) -> Rotated:
    """Replaces the secret, and accepts the old one for a while. A registered webhook gets the new one."""
    return await app.webhook_secrets.rotate(caller, id, options or Rotation())


@router.post("/repositories", status_code=201)
async def create_repository(app: App, caller: Who, new: NewRepository) -> RepositoryView:
    return await app.repositories.create(caller, new)


@router.get("/repositories")
async def list_repositories(app: App, caller: Who, paging: Paged) -> Page[CheckedRepository]:
    return await app.repositories.page(caller, paging)


@router.patch("/repositories/{id}/options")
async def change_repository_options(
    app: App, caller: Who, id: PathId, changes: RepositoryOptions
) -> RepositoryView:
    """Changes only the options that are given. `paused` pauses and resumes."""
    changed = await app.repositories.set_options(caller, id, changes)
    with suppress(Unavailable):  # the next poll wakes them instead
        await app.control.release(caller.workspace_id)
    return changed


@router.post("/repositories/{id}/test")
async def test_repository(app: App, caller: Who, id: PathId) -> Check:
    """Tries the right to push, the rules on signing, the project and its statuses. It writes nothing."""
    return await app.setup_checks.repository(caller, id)


@router.put("/repositories/{id}/registry", status_code=204)
async def set_registry_token(app: App, caller: Who, id: PathId, registry: Registry) -> None:
    """A token for installing from a private registry. It is stored encrypted, and never shown."""
    await app.repositories.set_registry(caller, id, registry)


@router.delete("/repositories/{id}/registry", status_code=204)
async def remove_registry_token(app: App, caller: Who, id: PathId) -> None:
    await app.repositories.set_registry(caller, id, None)


@router.delete("/repositories/{id}", status_code=204)
async def delete_repository(app: App, caller: Who, id: PathId) -> None:
    await app.repositories.delete(caller, id)


@router.post("/triggers", status_code=201)
async def create_trigger(app: App, caller: Who, new: NewTrigger) -> TriggerView:
    return await app.triggers.create(caller, new)


@router.get("/triggers")
async def list_triggers(app: App, caller: Who, paging: Paged) -> Page[TriggerView]:
    return await app.triggers.page(caller, paging)


@router.post("/triggers/{id}/test")
async def test_trigger(app: App, caller: Who, id: PathId) -> Check:
    """Tries the project and its types."""
    return await app.setup_checks.trigger(caller, id)


@router.delete("/triggers/{id}", status_code=204)
async def delete_trigger(app: App, caller: Who, id: PathId, keep_remote: bool = False) -> None:
    """Also deletes it in Composio, unless `keep_remote` is set."""
    await app.triggers.delete(caller, id, keep_remote=keep_remote)
