"""Recipes, and the built-in triage beside them."""

import itertools
import re
from collections.abc import Container, Iterable
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.names import PickedName, as_read
from turnout.agents.service import Description
from turnout.agents.tables import BUG_TRIAGE, Agent, RecipeStep, Workflow
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict
from turnout.core.fields import Id, Input, Prose, View, explained
from turnout.workspaces.routing_state import count
from turnout.workspaces.tables import take_turn

MAX_STEPS = 20
PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}")

StepName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=r"^\w{1,60}$"),
    explained("must be one word of up to 60 letters, digits and _, since prompts refer to it"),
]


class NewStep(Input):
    name: StepName | None = Field(None, description="Default: step1, step2 and so on.")
    agent_id: Id
    prompt: Prose = Field(description="May hold {{input}}, {{previous}} and an earlier step's {{name}}.")


class NewRecipe(Input):
    name: PickedName
    description: Description | None = None
    steps: Annotated[list[NewStep], Field(min_length=1, max_length=MAX_STEPS)]

    @model_validator(mode="after")
    def _steps_use_only_earlier_ones(self) -> Self:
        known = ["input", "previous"]
        for index, step in enumerate(self.steps):
            # Once a step is removed, those after it keep default names that no longer match their position.
            defaults = (f"step{number}" for number in itertools.count(index + 1))
            step.name = step.name or _first_free(defaults, {each.name for each in self.steps})
            if unknown := [name for name in PLACEHOLDER.findall(step.prompt) if name not in known]:
                raise ValueError(
                    f"steps.{index}.prompt: step {index + 1} uses {{{{{unknown[0]}}}}}, "
                    f"but it can use only: {', '.join(known)}"
                )
            if step.name in known:
                raise ValueError(f"steps.{index}.name: the name {step.name} of step {index + 1} is taken")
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
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            row = (
                await _recipe(session, caller, workflow_id)
                if workflow_id is not None
                else Workflow(workspace_id=caller.workspace_id)
            )
            for step in new.steps:
                await Agent.find(session, caller.workspace_id, step.agent_id)
            if new.name != row.name:
                row.slug = await _slug_for(session, row, new.name)
            row.name, row.description = new.name, new.description
            row.steps = [RecipeStep(**dict(step)) for step in new.steps]
            session.add(row)
            await count(session, caller.workspace_id, generation=1)
        return WorkflowView.model_validate(row)

    async def get(self, caller: Caller, workflow_id: int) -> WorkflowView:
        async with self._db.read() as session:
            return WorkflowView.model_validate(await Workflow.find(session, caller.workspace_id, workflow_id))

    async def page(self, caller: Caller, paging: Paging) -> Page[WorkflowView]:
        query = Workflow.of(caller.workspace_id)
        async with self._db.read() as session:
            return await read_page(session, query, Workflow.id, paging, WorkflowView.model_validate)

    async def delete(self, caller: Caller, workflow_id: int) -> None:
        """Also deletes its rules."""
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


async def _slug_for(session: AsyncSession, row: Workflow, name: str) -> str:
    """Refuses a name that is taken. Others can still share their words, as C++ and C# do."""
    others = [each for each in await session.scalars(Workflow.of(row.workspace_id)) if each is not row]
    slug = "-".join(re.findall(r"\w+", name.lower())) or "recipe"
    if slug == BUG_TRIAGE:
        raise Conflict(f"name: {name!r} would be taken for the built-in bug triage.")
    if as_read(name) in (as_read(each.name) for each in others):
        raise Conflict(f"name: A workflow named {name!r} exists already.")
    numbered = (f"{slug}-{number}" for number in itertools.count(2))
    return _first_free(itertools.chain([slug], numbered), {each.slug for each in others})


def _first_free(names: Iterable[str], taken: Container[str | None]) -> str:
    return next(name for name in names if name not in taken)


async def _recipe(session: AsyncSession, caller: Caller, workflow_id: int) -> Workflow:
    row = await Workflow.find(session, caller.workspace_id, workflow_id)
    if row.slug == BUG_TRIAGE:
        raise Conflict("The bug triage is built in, and cannot be changed or deleted.")
    return row
