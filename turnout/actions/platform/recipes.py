from pydantic import Field

from turnout.actions.registry import Actor, App, Listing, action
from turnout.actions.tools import DESTRUCTIVE, READ, WRITE
from turnout.agents.recipes import NewRecipe
from turnout.agents.tables import BUG_TRIAGE
from turnout.core.errors import Forbidden, Invalid
from turnout.core.fields import Id, Input, Prose
from turnout.intake.requests import NewRequest
from turnout.reports.history import HistoryQuery


class OneRecipe(Input):
    recipe_id: Id = Field(description="An id from list_recipes.")


class RecipeRun(OneRecipe):
    input: Prose = Field("Begin.", description="What its first step works on.")


@action(READ, examples=["list my recipes", "what workflows do we have?", "show the available automations"])
async def list_recipes(app: App, caller: Actor, args: Listing) -> object:
    """List all recipes, the saved workflows of several steps."""
    page = await app.workflows.page(caller, args.paging)
    return page.model_dump(exclude={"items": {"__all__": {"steps"}}})


@action(
    READ,
    examples=[
        "what does this recipe do?",
        "show the details of the report workflow",
        "walk me through how that workflow works",
        "look up recipe 2",
        "view the steps and agents of an automation",
    ],
)
async def get_recipe(app: App, caller: Actor, args: OneRecipe) -> object:
    """Show one recipe's steps, with the agent and the prompt of each."""
    return await app.workflows.get(caller, args.recipe_id)


@action(
    WRITE,
    admin=True,
    examples=[
        "create a recipe",
        "make a workflow that drafts a reply and then translates it",
        "chain two agents into an automation",
        "I need a new recipe for weekly summaries",
        "set up a new multi-step workflow",
    ],
)
async def create_recipe(app: App, caller: Actor, args: NewRecipe) -> object:
    """Create a new recipe: a reusable workflow in which agents take steps one after another."""
    return await app.workflows.save(caller, args)


@action(
    WRITE,
    examples=[
        "run the daily report recipe",
        "start a workflow",
        "execute that automation on this text",
        "set recipe 3 going now",
    ],
)
async def execute_recipe(app: App, caller: Actor, args: RecipeRun) -> object:
    """Run a recipe now. It goes on in the background, as a request of its own."""
    if caller.in_step:
        raise Forbidden("A step cannot start a recipe, since that might never end.")
    if (await app.workflows.get(caller, args.recipe_id)).slug == BUG_TRIAGE:
        raise Invalid("That is the bug triage, which start_triage starts.")
    return await app.requests.submit(caller, NewRequest(content=args.input, workflow_id=args.recipe_id))


async def _recipe(app: App, caller: Actor, args: OneRecipe) -> str:
    recipe = await app.workflows.get(caller, args.recipe_id)
    return f"Delete the recipe {recipe.name} (id {recipe.id})"


@action(
    DESTRUCTIVE,
    admin=True,
    target=_recipe,
    examples=["delete this recipe", "get rid of an unused workflow", "throw away recipe 3"],
)
async def delete_recipe(app: App, caller: Actor, args: OneRecipe) -> object:
    """Remove a recipe, a saved automation, for good."""
    await app.workflows.delete(caller, args.recipe_id)
    return {"deleted": args.recipe_id}


@action(
    READ,
    examples=[
        "show the execution history",
        "what has run recently?",
        "did my workflow succeed",
        "any failures today",
        "has the recipe that I started completed?",
        "past runs and their outcomes",
    ],
)
async def get_execution_history(app: App, caller: Actor, args: HistoryQuery) -> object:
    """Show past executions of recipes, agents and triages, and how each ended."""
    return await app.history.recent(caller, args)
