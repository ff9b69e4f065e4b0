from dataclasses import replace

from fastapi import APIRouter, Depends, Response

from api.dependencies import Paged, PathId
from api.web.connections import connection_names
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, Visitor, require_admin
from turnout.agents.recipes import NewRecipe
from turnout.agents.service import NewAgent
from turnout.agents.tools.server_settings import NewToolServer, ToolServerChanges
from turnout.agents.tools.tool import EVERYTHING, PLATFORM, Permission
from turnout.agents.tools.toolkits import ToolkitCredentials
from turnout.core.units import dollars
from turnout.workspaces.keys import NewKey
from turnout.workspaces.model_terms import NewBudget

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


@router.get("/agents")
async def agents(visit: Visit, paging: Paged) -> Response:
    return await visit.show("setup/agents", page=await visit.app.agents.page(visit.caller, paging))


@router.get("/agents/new")
async def new_agent(visit: Visit) -> Response:
    form = controls(NewAgent, tools=await _tool_names(visit))
    return await visit.form("New agent", "POST /api/agents", controls=form)


@router.get("/agents/{id}")
async def agent(visit: Visit, id: PathId) -> Response:
    agent = await visit.app.agents.get(visit.caller, id)
    form = controls(NewAgent, agent.model_dump(), tools=await _tool_names(visit))
    return await visit.form(agent.name, f"PATCH /api/agents/{id}", controls=form)


@router.get("/budget")
async def budget(visit: Visit) -> Response:
    budget = await visit.app.model_terms.budget(visit.caller)
    return await visit.form(
        "Budget",
        "PUT /api/budget",
        lead=f"Spent on models this month: {dollars(budget.spent_usd)}.",
        controls=controls(NewBudget, budget.model_dump()),
    )


@router.get("/tools")
async def tool_servers(visit: Visit, paging: Paged) -> Response:
    return await visit.show("setup/tools", page=await visit.app.tool_servers.page(visit.caller, paging))


@router.get("/tools/new")
async def new_tool_server(visit: Visit) -> Response:
    return await visit.form(
        "New tool server",
        "POST /api/tool-servers",
        lead="Give a URL, a command or a toolkit. All of it is stored encrypted.",
        go="/setup/tools/{id}",
        controls=controls(NewToolServer, connection_id=await connection_names(visit, ToolkitCredentials)),
    )


@router.get("/tools/{id}")
async def tool_server(visit: Visit, id: PathId) -> Response:
    server = await visit.app.tool_servers.get(visit.caller, id)
    return await visit.show("setup/tool_server", server=server, permissions=list(Permission))


@router.get("/tools/{id}/settings")
async def tool_server_settings(visit: Visit, id: PathId) -> Response:
    server = await visit.app.tool_servers.get(visit.caller, id)
    stored = await visit.app.tool_servers.secret_names(visit.caller, id)
    others = ["args", "env"] if "url" in stored else ["url", "headers"]
    form = controls(ToolServerChanges, {}, without=others, stored=stored)
    return await visit.show(
        "form",
        title=f"Settings of {server.name}",
        lead="What you leave empty is kept. Turnout tries the new settings before it saves them.",
        api=f"PATCH /api/tool-servers/{id}/settings",
        back=f"/setup/tools/{id}",
        controls=[replace(each, nullable=False) if each.name == "url" else each for each in form],
    )


@router.get("/recipes")
async def recipes(visit: Visit, paging: Paged) -> Response:
    page = await visit.app.workflows.page(visit.caller, paging)
    return await visit.show("setup/recipes", page=page, agents=await visit.agents())


@router.get("/recipes/new")
async def new_recipe(visit: Visit) -> Response:
    form = controls(NewRecipe, agent_id=await visit.agents())
    return await visit.form("New recipe", "POST /api/workflows", controls=form)


@router.get("/recipes/{id}")
async def recipe(visit: Visit, id: PathId) -> Response:
    recipe = await visit.app.workflows.get(visit.caller, id)
    form = controls(NewRecipe, recipe.model_dump(), agent_id=await visit.agents())
    return await visit.form(recipe.name, f"PUT /api/workflows/{id}", controls=form)


@router.get("/keys")
async def keys(visit: Visit, paging: Paged) -> Response:
    return await visit.show("setup/keys", page=await visit.app.keys.page(visit.caller, paging))


@router.get("/keys/new")
async def new_key(visit: Visit) -> Response:
    lead = "A key signs in here and calls the API. Give each person their own: conversations belong to it."
    return await visit.form("New key", "POST /api/keys", lead=lead, reveal="key", controls=controls(NewKey))


async def _tool_names(visit: Visitor) -> dict[str, str]:
    """What an agent can be given: the groups, and then each tool."""
    tools = await visit.app.discovery.tools(visit.caller.workspace_id)
    groups = {tool.group: "All of this server's tools." for tool in tools}
    groups[PLATFORM] = "All of Turnout's own actions."
    return {EVERYTHING: "Every tool, now and later."} | groups | {tool.name: tool.summary for tool in tools}
