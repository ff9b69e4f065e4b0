from fastapi import APIRouter

from api.dependencies import App, Paged, PathId, Who
from turnout.agents.recipes import NewRecipe, WorkflowView
from turnout.agents.service import AgentChanges, AgentView, NewAgent
from turnout.core.db.paging import Page

router = APIRouter(prefix="/api", tags=["Agents and workflows"])


@router.post("/agents", status_code=201)
async def create_agent(app: App, caller: Who, new: NewAgent) -> AgentView:
    return await app.agents.create(caller, new)


@router.get("/agents")
async def list_agents(app: App, caller: Who, paging: Paged) -> Page[AgentView]:
    return await app.agents.page(caller, paging)


@router.get("/agents/{id}")
async def show_agent(app: App, caller: Who, id: PathId) -> AgentView:
    return await app.agents.get(caller, id)


@router.patch("/agents/{id}")
async def change_agent(app: App, caller: Who, id: PathId, changes: AgentChanges) -> AgentView:
    return await app.agents.update(caller, id, changes)


@router.delete("/agents/{id}", status_code=204)
async def delete_agent(app: App, caller: Who, id: PathId) -> None:
    await app.agents.delete(caller, id)


@router.get("/workflows")
async def list_workflows(app: App, caller: Who, paging: Paged) -> Page[WorkflowView]:
    return await app.workflows.page(caller, paging)


@router.post("/workflows", status_code=201)
async def create_recipe(app: App, caller: Who, new: NewRecipe) -> WorkflowView:
    """Run it by naming its id in a request, a rule or a trigger."""
    return await app.workflows.save(caller, new)


@router.get("/workflows/{id}")
async def show_workflow(app: App, caller: Who, id: PathId) -> WorkflowView:
    return await app.workflows.get(caller, id)


@router.put("/workflows/{id}")
async def replace_recipe(app: App, caller: Who, id: PathId, new: NewRecipe) -> WorkflowView:
    return await app.workflows.save(caller, new, id)


@router.delete("/workflows/{id}", status_code=204)
async def delete_recipe(app: App, caller: Who, id: PathId) -> None:
    await app.workflows.delete(caller, id)
