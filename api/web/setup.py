from fastapi import APIRouter, Depends, Response

from api.dependencies import Paged, PathId
from api.web.filters import label
from api.web.forms import controls
from api.web.pages import PageRoute, Visit, Visitor, require_admin
from turnout.agents.recipes import NewRecipe
from turnout.agents.service import NewAgent
from turnout.agents.tools.servers import NewToolServer
from turnout.agents.tools.tool import EVERYTHING, PLATFORM, Permission
from turnout.agents.tools.toolkits import ToolkitCredentials
from turnout.core.db.paging import Paging
from turnout.core.errors import NotFound
from turnout.core.roles.credentials import (
    Credentials,
    ForwarderCredentials,
    HostCredentials,
    SenderCredentials,
    TrackerCredentials,
    kind_name,
)
from turnout.intake.triggers import NewTrigger
from turnout.services import CONNECTION_KINDS
from turnout.workspaces.keys import NewKey
from turnout.workspaces.model_terms import NewBudget
from turnout.workspaces.repositories import NewRepository, Registry
from turnout.workspaces.repository_options import RepositoryOptions

_KINDS = {kind_name(shape): shape for shape in CONNECTION_KINDS}

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


async def connection_names(visit: Visitor, role: type[Credentials]) -> dict[int, str]:
    kinds = visit.app.connections.kinds(role)
    return {
        each.id: f"{label(each.kind)} ({each.config.get('base_url') or each.config.get('user_id')})"
        for each in (await visit.app.connections.page(visit.caller, Paging())).items
        if each.kind in kinds
    }


@router.get("")
async def checklist(visit: Visit) -> Response:
    app, caller = visit.app, visit.caller
    connections = (await app.connections.page(caller, Paging())).items
    return await visit.show(
        "setup/checklist",
        has_model=await app.models.is_set(caller.workspace_id),
        agents=(await app.agents.page(caller, Paging(2))).items,
        kinds={each.kind for each in connections},
        problems=[each.last_failure for each in connections if each.kind == "slack" and each.last_failure],
        trackers=app.connections.kinds(TrackerCredentials),
        hosts=app.connections.kinds(HostCredentials),
        repositories=(await app.repositories.page(caller, Paging(1))).items,
        triggers=(await app.triggers.page(caller, Paging(1))).items,
        runs=(await app.runs.page(caller, Paging(1))).items,
        has_chatted=(await app.chat.conversations(caller, Paging(1))).items,
    )


@router.get("/agents")
async def agents(visit: Visit, paging: Paged) -> Response:
    return await visit.show("setup/agents", page=await visit.app.agents.page(visit.caller, paging))


@router.get("/agents/new")
async def new_agent(visit: Visit) -> Response:
    form = controls(NewAgent, tools=await _tool_names(visit))
    return await _form(visit, "New agent", "POST /api/agents", controls=form)


@router.get("/agents/{id}")
async def agent(visit: Visit, id: PathId) -> Response:
    agent = await visit.app.agents.get(visit.caller, id)
    form = controls(NewAgent, agent.model_dump(), tools=await _tool_names(visit))
    return await _form(visit, agent.name, f"PATCH /api/agents/{id}", controls=form)


@router.get("/budget")
async def budget(visit: Visit) -> Response:
    budget = await visit.app.model_terms.budget(visit.caller)
    return await _form(
        visit,
        "Budget",
        "PUT /api/budget",
        lead=f"Spent on models this month: ${budget.spent_usd:,.2f}.",
        controls=controls(NewBudget, budget.model_dump()),
    )


@router.get("/tools")
async def tool_servers(visit: Visit, paging: Paged) -> Response:
    return await visit.show("setup/tools", page=await visit.app.tool_servers.page(visit.caller, paging))


@router.get("/tools/new")
async def new_tool_server(visit: Visit) -> Response:
    return await _form(
        visit,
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


@router.get("/recipes")
async def recipes(visit: Visit, paging: Paged) -> Response:
    page = await visit.app.workflows.page(visit.caller, paging)
    return await visit.show("setup/recipes", page=page, agents=await visit.agents())


@router.get("/recipes/new")
async def new_recipe(visit: Visit) -> Response:
    form = controls(NewRecipe, agent_id=await visit.agents())
    return await _form(visit, "New recipe", "POST /api/workflows", controls=form)


@router.get("/recipes/{id}")
async def recipe(visit: Visit, id: PathId) -> Response:
    recipe = await visit.app.workflows.get(visit.caller, id)
    form = controls(NewRecipe, recipe.model_dump(), agent_id=await visit.agents())
    return await _form(visit, recipe.name, f"PUT /api/workflows/{id}", controls=form)


@router.get("/documents")
async def documents(visit: Visit, paging: Paged) -> Response:
    return await visit.show("setup/documents", page=await visit.app.documents.page(visit.caller, paging))


@router.get("/connections")
async def connections(visit: Visit, paging: Paged) -> Response:
    page = await visit.app.connections.page(visit.caller, paging)
    return await visit.show("setup/connections", page=page, kinds=_KINDS)


@router.get("/connections/new/{kind}")
async def new_connection(visit: Visit, kind: str) -> Response:
    if kind not in _KINDS:
        raise NotFound(f"The kinds of connection are: {', '.join(_KINDS)}.")
    return await _form(
        visit,
        f"New connection: {label(kind)}",
        "POST /api/connections",
        lead="Secrets are stored encrypted, and never shown again.",
        reveal="webhook_secret",
        go="/setup/slack" if kind == "slack" else "/setup/connections",
        controls=controls(_KINDS[kind]),
    )


@router.get("/connections/{id}")
async def connection(visit: Visit, id: PathId) -> Response:
    connection = await visit.app.connections.get(visit.caller, id)
    return await _form(
        visit,
        f"Connection: {label(connection.kind)}",
        f"PATCH /api/connections/{id}",
        lead="Leave a secret empty to keep it. A new address needs its secret again.",
        controls=controls(_KINDS[connection.kind], connection.config),
    )


@router.post("/connections/{id}/test")
async def test_connection(visit: Visit, id: PathId) -> Response:
    return await visit.show("setup/check", check=await visit.app.health.connection(visit.caller, id))


@router.get("/repositories")
async def repositories(visit: Visit, paging: Paged) -> Response:
    return await visit.show(
        "setup/repositories", page=await visit.app.repositories.page(visit.caller, paging)
    )


@router.get("/repositories/new")
async def new_repository(visit: Visit) -> Response:
    form = controls(NewRepository, connection_id=await connection_names(visit, HostCredentials))
    lead = "Where a project's bugs are fixed. For a repository's own issues, the project is its name."
    return await _form(visit, "New repository", "POST /api/repositories", lead=lead, controls=form)


@router.get("/repositories/{id}")
async def repository(visit: Visit, id: PathId) -> Response:
    repository = await visit.app.repositories.get(visit.caller, id)
    form = controls(RepositoryOptions, repository.options.model_dump())
    return await _form(visit, repository.full_name, f"PATCH /api/repositories/{id}/options", controls=form)


@router.get("/repositories/{id}/registry")
async def registry(visit: Visit, id: PathId) -> Response:
    repository = await visit.app.repositories.get(visit.caller, id)
    return await _form(
        visit,
        f"Private registry of {repository.full_name}",
        f"PUT /api/repositories/{id}/registry",
        lead="For installing its dependencies. The token replaces any earlier one, and is never shown again.",
        controls=controls(Registry),
    )


@router.get("/triggers")
async def triggers(visit: Visit, paging: Paged) -> Response:
    return await visit.show(
        "setup/triggers",
        page=await visit.app.triggers.page(visit.caller, paging),
        agents=await visit.agents(),
        workflows=await visit.workflows(),
        connections=await connection_names(visit, SenderCredentials),
    )


@router.get("/triggers/new")
async def new_trigger(visit: Visit) -> Response:
    is_forwarded = await connection_names(visit, ForwarderCredentials)
    form = controls(
        NewTrigger,
        without=[] if is_forwarded else ["trigger_id", "jira_connection_id"],
        agent_id=await visit.agents(),
        workflow_id=await visit.workflows(),
        connection_id=await connection_names(visit, SenderCredentials),
        jira_connection_id=await connection_names(visit, TrackerCredentials),
    )
    return await _form(
        visit,
        "New trigger",
        "POST /api/triggers",
        lead="A project's new tickets go to one agent or one workflow, such as the bug triage.",
        controls=sorted(form, key=lambda control: not control.required),
    )


@router.get("/keys")
async def keys(visit: Visit, paging: Paged) -> Response:
    return await visit.show("setup/keys", page=await visit.app.keys.page(visit.caller, paging))


@router.get("/keys/new")
async def new_key(visit: Visit) -> Response:
    lead = "A key signs in here and calls the API. Give each person their own: conversations belong to it."
    return await _form(visit, "New key", "POST /api/keys", lead=lead, reveal="key", controls=controls(NewKey))


async def _tool_names(visit: Visitor) -> dict[str, str]:
    """What an agent can be given: the groups, and then each tool."""
    tools = await visit.app.discovery.tools(visit.caller.workspace_id)
    groups = {tool.group: "All of this server's tools." for tool in tools}
    groups[PLATFORM] = "All of Turnout's own actions."
    return {EVERYTHING: "Every tool, now and later."} | groups | {tool.name: tool.summary for tool in tools}


async def _form(visit: Visitor, title: str, api: str, **context: object) -> Response:
    its_list = "/".join(visit.request.url.path.split("/")[:3])
    return await visit.show("form", title=title, api=api, back=its_list, **context)
