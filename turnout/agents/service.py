from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints
from sqlalchemy.exc import IntegrityError

from turnout.agents.tables import Agent
from turnout.db.database import Database
from turnout.db.paging import Page, Paging, read_page
from turnout.errors import Conflict
from turnout.fields import Input, Name, Prose, View
from turnout.workspaces.caller import Caller

Description = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Examples = Annotated[list[Prose], Field(max_length=10_000)]


class NewAgent(Input):
    name: Name
    description: Description = Field(description="What it is for. Routing reads this.")
    instructions: Prose | None = Field(
        None, description="Its system prompt, beside the name and description."
    )
    examples: Examples = Field(default_factory=list, description="Messages that it should get.")


class AgentChanges(Input):
    name: Name | None = None
    description: Description | None = None
    instructions: Prose | None = None
    examples: Examples | None = None


class AgentView(View):
    id: int
    name: str
    description: str
    instructions: str | None
    examples: list[str]
    created_at: datetime


class Agents:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def create(self, caller: Caller, new: NewAgent) -> AgentView:
        caller.require_admin()
        agent = Agent(workspace_id=caller.workspace_id, **new.model_dump())
        try:
            async with self._db.write() as session:
                session.add(agent)
        except IntegrityError:
            raise Conflict(f"An agent named {new.name!r} exists already.") from None
        return AgentView.model_validate(agent)

    async def update(self, caller: Caller, agent_id: int, changes: AgentChanges) -> AgentView:
        caller.require_admin()
        try:
            async with self._db.write() as session:
                agent = await Agent.find(session, caller.workspace_id, agent_id)
                for name in changes.model_fields_set:
                    if (value := getattr(changes, name)) is not None or name == "instructions":
                        setattr(agent, name, value)
        except IntegrityError:
            raise Conflict(f"An agent named {changes.name!r} exists already.") from None
        return AgentView.model_validate(agent)

    async def get(self, caller: Caller, agent_id: int) -> AgentView:
        async with self._db.read() as session:
            return AgentView.model_validate(await Agent.find(session, caller.workspace_id, agent_id))

    async def page(self, caller: Caller, paging: Paging) -> Page[AgentView]:
        async with self._db.read() as session:
            return await read_page(
                session, Agent.of(caller.workspace_id), Agent.id, paging, AgentView.model_validate
            )

    async def delete(self, caller: Caller, agent_id: int) -> None:
        caller.require_admin()
        try:
            async with self._db.write() as session:
                await session.delete(await Agent.find(session, caller.workspace_id, agent_id))
        except IntegrityError:
            raise Conflict("A trigger sends tickets to this agent. Delete the trigger first.") from None
