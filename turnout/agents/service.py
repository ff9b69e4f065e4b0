from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.names import PickedName, as_read
from turnout.agents.tables import Agent, Workflow
from turnout.agents.tools.discovery import Discovery
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, NotFound, TooLarge
from turnout.core.fields import Input, Name, Prose, View
from turnout.llm.choice import ModelName
from turnout.workspaces.routing_state import count
from turnout.workspaces.tables import take_turn

Description = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
MAX_AGENTS = 1000

Examples = Annotated[list[Prose], Field(max_length=10_000)]
Tools = Annotated[
    list[Name],
    Field(
        max_length=2000,
        description="Names of tools or tool servers; `platform` for all platform actions; `*` for all.",
    ),
]


class NewAgent(Input):
    name: PickedName
    description: Description = Field(description="What it is for. Routing reads this.")
    instructions: Prose | None = Field(
        None, description="Its system prompt, beside the name and description."
    )
    examples: Examples = Field(default_factory=list, description="Messages that it should get.")
    tools: Tools = Field(default_factory=list)
    model: ModelName | None = Field(None, description="If left out, the workspace's model for chat.")


class AgentChanges(Input):
    name: PickedName | None = None
    description: Description | None = None
    instructions: Prose | None = None
    examples: Examples | None = None
    tools: Tools | None = None
    model: ModelName | None = None


class AgentView(View):
    id: int
    name: str
    description: str
    instructions: str | None
    examples: list[str]
    tools: list[str]
    model: str | None
    is_default: bool = Field(description="It also gets the chat messages that no other agent fits.")
    created_at: datetime


class Agents:
    def __init__(self, db: Database, discovery: Discovery) -> None:
        self._db = db
        self._discovery = discovery

    async def create(self, caller: Caller, new: NewAgent) -> AgentView:
        caller.require_admin()
        agent = Agent(workspace_id=caller.workspace_id, **new.model_dump())
        if new.tools:
            agent.tools = await self._discovery.known_names(caller.workspace_id, new.tools)
        try:
            async with self._db.write() as session:
                await take_turn(session, caller.workspace_id)
                if len(await _other_names(session, agent)) >= MAX_AGENTS:
                    raise TooLarge(f"A workspace can have {MAX_AGENTS:,} agents. Delete one first.")
                session.add(agent)
                await count(session, caller.workspace_id, generation=1, edits=1)
        except IntegrityError:
            raise _taken(new.name) from None
        return AgentView.model_validate(agent)

    async def update(self, caller: Caller, agent_id: int, changes: AgentChanges) -> AgentView:
        caller.require_admin()
        if changes.tools:
            kept = (await self.get(caller, agent_id)).tools  # their tool server may have been deleted since
            changes.tools = await self._discovery.known_names(
                caller.workspace_id, changes.tools, besides=kept
            )
        try:
            async with self._db.write() as session:
                await take_turn(session, caller.workspace_id)
                agent = await Agent.find(session, caller.workspace_id, agent_id)
                for name in changes.model_fields_set:
                    if (value := getattr(changes, name)) is not None or name in ("instructions", "model"):
                        setattr(agent, name, value)
                if changes.name:
                    await _other_names(session, agent)
                await count(session, caller.workspace_id, generation=1, edits=1)
        except IntegrityError:
            raise _taken(changes.name) from None
        return AgentView.model_validate(agent)

    async def get(self, caller: Caller, agent_id: int) -> AgentView:
        async with self._db.read() as session:
            return AgentView.model_validate(await Agent.find(session, caller.workspace_id, agent_id))

    async def named(self, caller: Caller, name: str) -> AgentView:
        """In any letter case, though the exact name comes first."""
        async with self._db.read() as session:
            rows = await session.execute(
                select(Agent.name, Agent.id).filter_by(workspace_id=caller.workspace_id)
            )
        ids = {row.name: row.id for row in rows}
        if id := ids.get(name) or next(
            (ids[each] for each in ids if each.casefold() == name.casefold()), None
        ):
            return await self.get(caller, id)
        raise NotFound(f"No agent is named {name!r}. There are: {', '.join(list(ids)[:20])}.")

    async def page(self, caller: Caller, paging: Paging) -> Page[AgentView]:
        async with self._db.read() as session:
            return await read_page(
                session, Agent.of(caller.workspace_id), Agent.id, paging, AgentView.model_validate
            )

    async def delete(self, caller: Caller, agent_id: int) -> None:
        """Also deletes its rules, examples and corrections."""
        caller.require_admin()
        try:
            async with self._db.write() as session:
                await take_turn(session, caller.workspace_id)
                agent = await Agent.find(session, caller.workspace_id, agent_id)
                if agent.is_default:
                    raise Conflict("The default agent can be changed, but not deleted.")
                for recipe in await session.scalars(Workflow.of(caller.workspace_id)):
                    if any(step.agent_id == agent_id for step in recipe.steps):
                        raise Conflict(
                            f"The recipe {recipe.name!r} uses this agent. Change the recipe first."
                        )
                await session.delete(agent)
                await count(session, caller.workspace_id, generation=1, edits=1)
        except IntegrityError:
            raise Conflict("A trigger sends tickets to this agent. Delete the trigger first.") from None


def _taken(name: str | None) -> Conflict:
    return Conflict(f"name: An agent named {name!r} exists already.")


async def _other_names(session: AsyncSession, agent: Agent) -> list[str]:
    """Refuses a name that reads like one of them."""
    others = select(Agent.name).filter_by(workspace_id=agent.workspace_id).where(Agent.id != (agent.id or 0))
    names = list(await session.scalars(others))
    if as_read(agent.name) in map(as_read, names):
        raise _taken(agent.name)
    return names
