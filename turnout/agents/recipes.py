"""Recipes, and the built-in triage beside them."""

import re
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.service import Description
from turnout.agents.tables import BUG_TRIAGE, Agent, RecipeStep, Workflow
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict
from turnout.core.fields import Id, Input, Name, Prose, View
from turnout.workspaces.routing_state import count
from turnout.workspaces.tables import take_turn

MAX_STEPS = 20
PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}")


class NewStep(Input):
    name: Annotated[str, StringConstraints(pattern=r"^\w{1,60}$")] | None = Field(
        None, description="Default: step1, step2 and so on."
    )
    agent_id: Id
    prompt: Prose = Field(description="May hold {{input}}, {{previous}} and an earlier step's {{name}}.")


class NewRecipe(Input):
    name: Name
    description: Description | None = None
    steps: Annotated[list[NewStep], Field(min_length=1, max_length=MAX_STEPS)]

    @model_validator(mode="after")
    def _steps_use_only_earlier_ones(self) -> Self:
        known = ["input", "previous"]
        for number, step in enumerate(self.steps, 1):
            step.name = step.name or f"step{number}"
            if unknown := [name for name in PLACEHOLDER.findall(step.prompt) if name not in known]:
                raise ValueError(
                    f"step {number} uses {{{{{unknown[0]}}}}}, but it can use only: {', '.join(known)}"
                )
            if step.name in known:
                raise ValueError(f"the name {step.name} of step {number} is taken")
            known.append(step.name)
        return self


class WorkflowView(View):
    id: int
    slug: str
    name: str
    description: str | None
    steps: list[RecipeStep]


class Workflows:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def save(self, caller: Caller, new: NewRecipe, workflow_id: int | None = None) -> WorkflowView:
        """Make a recipe or, with an id, replace one. Runs that have started keep their steps."""
        caller.require_admin()
        try:
            async with self._db.write() as session:
                await take_turn(session, caller.workspace_id)
                row = (
                    await _recipe(session, caller, workflow_id)
                    if workflow_id is not None
                    else Workflow(workspace_id=caller.workspace_id)
                )
                for step in new.steps:
                    await Agent.find(session, caller.workspace_id, step.agent_id)
                row.name, row.description = new.name, new.description
                row.slug = "-".join(re.findall(r"\w+", new.name.lower())) or "recipe"
                row.steps = [RecipeStep(**dict(step)) for step in new.steps]
                session.add(row)
                await count(session, caller.workspace_id, generation=1)
        except IntegrityError:
            raise Conflict(f"A workflow named {new.name!r} exists already.") from None
        return WorkflowView.model_validate(row)

    async def get(self, caller: Caller, workflow_id: int) -> WorkflowView:
        async with self._db.read() as session:
            return WorkflowView.model_validate(await Workflow.find(session, caller.workspace_id, workflow_id))

    async def page(self, caller: Caller, paging: Paging) -> Page[WorkflowView]:
        query = Workflow.of(caller.workspace_id)
        async with self._db.read() as session:
            return await read_page(session, query, Workflow.id, paging, WorkflowView.model_validate)

    async def delete(self, caller: Caller, workflow_id: int) -> None:
        """Its rules go with it."""
        caller.require_admin()
        try:
            async with self._db.write() as session:
                await session.delete(await _recipe(session, caller, workflow_id))
                await count(session, caller.workspace_id, generation=1)
        except IntegrityError:
            raise Conflict("A trigger sends tickets to this recipe. Delete the trigger first.") from None

    async def bug_triage(self, caller: Caller) -> WorkflowView:
        async with self._db.read() as session:
            row = await session.scalar(Workflow.of(caller.workspace_id).filter_by(slug=BUG_TRIAGE))
            return WorkflowView.model_validate(row)


async def _recipe(session: AsyncSession, caller: Caller, workflow_id: int) -> Workflow:
    row = await Workflow.find(session, caller.workspace_id, workflow_id)
    if row.slug == BUG_TRIAGE:
        raise Conflict("The bug triage is built in, and cannot be changed or deleted.")
    return row
