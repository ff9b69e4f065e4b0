"""How a platform action is declared, and what start-up checks of it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from types import ModuleType
from typing import Any, TypeVar

from pydantic import Field

from turnout.actions.app import App
from turnout.agents.tools.action import Action, Actor
from turnout.agents.tools.tool import Permission
from turnout.core.db.paging import MAX_PAGE_BYTES, Paging
from turnout.core.fields import Id, Input
from turnout.core.schemas import schema_of

__all__ = ["Actor", "App", "Listing", "Nothing", "action", "declared_in"]


Args = TypeVar("Args", bound=Input)
Result = TypeVar("Result")
Handler = Callable[[App, Actor, Args], Awaitable[Result]]

_FROM_THE_CALLER = {"workspace_id", "workspace", "user_id", "role", "confirm", "confirmed"}


class Nothing(Input):
    pass


class Listing(Input):
    limit: int = Field(20, ge=1, le=100)
    cursor: Id | None = Field(None, description="The last page's next_cursor.")

    @property
    def paging(self) -> Paging:
        return Paging(self.limit, self.cursor, MAX_PAGE_BYTES)


def action(
    permission: Permission,
    *,
    examples: Sequence[str],
    admin: bool = False,
    outside: bool = False,
    target: Handler[Any, str] | None = None,
) -> Callable[[Handler[Args, object]], Action]:
    """The function gives the name, the description and the arguments.

    `target` names what a destructive action would destroy, for the person who is asked to confirm it.
    """

    def declare(run: Handler[Args, object]) -> Action:
        arguments = run.__annotations__["args"]
        return Action(
            name=run.__name__,
            description=" ".join((run.__doc__ or "").split()),
            examples=examples,
            parameters=schema_of(arguments),
            permission=permission,
            admin_only=admin,
            outside=outside,
            arguments=arguments,
            run=run,
            target=target,
        )

    return declare


def declared_in(*modules: ModuleType) -> list[Action]:
    """A badly declared action is a programming error, so it fails at start-up and not in a conversation."""
    actions = [each for module in modules for each in vars(module).values() if isinstance(each, Action)]
    names = [each.name for each in actions]
    faults = [f"{name} is declared twice" for name in set(names) if names.count(name) > 1]
    faults += [f"{each.name} {fault}" for each in actions for fault in _faults(each)]
    if faults:
        raise TypeError(f"The action registry is wrong: {'; '.join(faults)}.")
    return actions


def _faults(action: Action) -> Iterable[str]:
    if not action.description or len(action.examples) < 2:
        yield "needs a docstring and two examples to be found by"
    for name in _FROM_THE_CALLER & action.arguments.model_fields.keys():
        yield f"lets the model choose {name}"
    if action.permission == Permission.DESTRUCTIVE and not action.target:
        yield "does not say what it would destroy"
