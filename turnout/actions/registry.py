"""How a platform action is declared, and what start-up checks of it."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pydantic import Field

from turnout.agents.tools.tool import Permission, Tool
from turnout.core.caller import Caller
from turnout.core.db.paging import Paging
from turnout.core.fields import Id, Input
from turnout.core.schemas import schema_of
from turnout.llm.ledger import Account

if TYPE_CHECKING:
    from turnout.services import Services


@dataclass(frozen=True)
class Actor(Caller):
    """The person on whose behalf an action runs, and where they asked for it."""

    account: Account | None
    in_step: bool  # of a recipe or an orchestration


App: TypeAlias = "Services"
Args = TypeVar("Args", bound=Input)
Result = TypeVar("Result")
Handler = Callable[[App, Actor, Args], Awaitable[Result]]

_SERVICE_CALL = re.compile(r"\bapp\.(\w+)\.(\w+)")
_FROM_THE_CALLER = {"workspace_id", "workspace", "user_id", "role", "confirm", "confirmed"}


class Nothing(Input):
    pass


class Listing(Input):
    limit: int = Field(20, ge=1, le=100)
    cursor: Id | None = Field(None, description="The last page's next_cursor.")

    @property
    def paging(self) -> Paging:
        return Paging(self.limit, self.cursor)


@dataclass(frozen=True, kw_only=True)
class Action(Tool):
    arguments: type[Input]
    run: Handler[Any, object]
    target: Handler[Any, str] | None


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
    return [each for module in modules for each in vars(module).values() if isinstance(each, Action)]


def check(actions: Sequence[Action], app: App) -> None:
    """A fault here is a programmer's mistake, so it stops the start and not somebody's conversation."""
    names = [each.name for each in actions]
    faults = [f"{name} is declared twice" for name in set(names) if names.count(name) > 1]
    faults += [f"{each.name} {fault}" for each in actions for fault in _faults(each, app)]
    if faults:
        raise TypeError(f"The action registry is wrong: {'; '.join(faults)}.")


def _faults(action: Action, app: App) -> Iterable[str]:
    if not action.description or len(action.examples) < 2:
        yield "needs a docstring and two examples to be found by"
    for name in _FROM_THE_CALLER & action.arguments.model_fields.keys():
        yield f"lets the model choose {name}"
    if action.permission == Permission.DESTRUCTIVE and not action.target:
        yield "does not say what it would destroy"
    for service, method in _SERVICE_CALL.findall(inspect.getsource(action.run)):
        if not hasattr(getattr(app, service, None), method):
            yield f"calls {service}.{method}, which does not exist"
