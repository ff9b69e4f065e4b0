"""A platform action, as the tool loop knows it. The actions themselves are in `turnout.actions`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from turnout.agents.tools.tool import Tool
from turnout.core.caller import Caller
from turnout.core.fields import Input, explained
from turnout.llm.ledger import Account

COMPOSIO_EXECUTE = "composio_execute"  # the action that runs an outside tool by name, under its permission


@dataclass(frozen=True)
class Actor(Caller):
    """The person on whose behalf an action runs, and where they asked for it."""

    account: Account | None
    in_step: bool  # of a recipe or an orchestration


@dataclass(frozen=True, kw_only=True)
class Action(Tool):
    """Its functions take the services that the executor was given for them, the actor and the arguments."""

    arguments: type[Input]
    run: Callable[[Any, Actor, Any], Awaitable[object]]
    target: Callable[[Any, Actor, Any], Awaitable[str]] | None


class ComposioCall(Input):
    tool_slug: Annotated[
        str,
        StringConstraints(strip_whitespace=True, to_upper=True, pattern=r"^[A-Za-z0-9_]{1,200}$"),
        explained("must be a slug of letters, digits and _, such as GMAIL_SEND_EMAIL"),
    ] = Field(description="Such as GMAIL_SEND_EMAIL. search_tools finds them.")
    arguments: dict[str, Any] = Field({}, description="That tool's own.")
