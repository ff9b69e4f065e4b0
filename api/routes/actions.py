from typing import Any

from fastapi import APIRouter

from api.dependencies import App, Paged, PathId, Who
from turnout.agents.tools.calls import CallView, Confirmation
from turnout.agents.tools.discovery import Match, Search
from turnout.agents.tools.server_settings import NewToolServer, ToolServerChanges
from turnout.agents.tools.servers import Permissions, ToolServerSummary, ToolServerView
from turnout.agents.tools.tables import CallStatus
from turnout.agents.tools.tool import ToolView
from turnout.core.db.paging import Page

router = APIRouter(prefix="/api", tags=["Actions and tools"])


@router.get("/actions")
async def list_actions(app: App, caller: Who, paging: Paged) -> Page[ToolView]:
    """The platform actions and outside tools that the caller's role allows."""
    return await app.discovery.page(caller, paging)


@router.post("/actions/search")
async def search_actions(app: App, caller: Who, search: Search) -> Page[Match]:
    """The same, best first."""
    return Page(items=await app.discovery.search(caller, search.query))


@router.post("/actions/{name}/run")
async def run_action(app: App, caller: Who, name: str, arguments: dict[str, Any]) -> CallView:
    """Runs a read or write platform action. In the reply, `status` says how it went."""
    return await app.executor.run_now(caller, name, arguments)


@router.get("/tool-calls")
async def list_tool_calls(
    app: App, caller: Who, paging: Paged, status: CallStatus | None = None
) -> Page[CallView]:
    """The audit trail, newest first. An admin sees everybody's calls."""
    return await app.calls.page(caller, paging, status)


@router.get("/tool-calls/{id}")
async def show_tool_call(app: App, caller: Who, id: PathId) -> CallView:
    return await app.calls.get(caller, id)


@router.post("/tool-calls/{id}/confirmation")
async def confirm_tool_call(app: App, caller: Who, id: PathId, answer: Confirmation) -> CallView:
    """Approves or declines a destructive call. The turn then goes on."""
    return await app.calls.confirm(caller, id, answer)


@router.post("/tool-servers", status_code=201)
async def add_tool_server(app: App, caller: Who, new: NewToolServer) -> ToolServerView:
    return await app.tool_servers.create(caller, new)


@router.get("/tool-servers")
async def list_tool_servers(app: App, caller: Who, paging: Paged) -> Page[ToolServerSummary]:
    return await app.tool_servers.page(caller, paging)


@router.get("/tool-servers/{id}")
async def show_tool_server(app: App, caller: Who, id: PathId) -> ToolServerView:
    return await app.tool_servers.get(caller, id)


@router.patch("/tool-servers/{id}")
async def set_tool_permissions(app: App, caller: Who, id: PathId, changes: Permissions) -> ToolServerView:
    return await app.tool_servers.permit(caller, id, changes)


@router.patch("/tool-servers/{id}/settings")
async def change_tool_server(app: App, caller: Who, id: PathId, changes: ToolServerChanges) -> ToolServerView:
    """Replaces or removes its secrets, and lists its tools again."""
    return await app.tool_servers.change(caller, id, changes)


@router.post("/tool-servers/{id}/refresh")
async def refresh_tool_server(app: App, caller: Who, id: PathId) -> ToolServerView:
    """Lists its tools again. One whose description or schema has changed is destructive again."""
    return await app.tool_servers.refresh(caller, id)


@router.delete("/tool-servers/{id}", status_code=204)
async def delete_tool_server(app: App, caller: Who, id: PathId) -> None:
    await app.tool_servers.delete(caller, id)
