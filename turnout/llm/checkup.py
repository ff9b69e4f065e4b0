"""Tries a model as Turnout will use it, since a list of models proves neither the quota nor the tools."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from turnout.core.errors import TurnoutError
from turnout.llm.calls import Call
from turnout.llm.choice import Choice
from turnout.llm.errors import PromptTooLong
from turnout.llm.messages import WRITTEN, Message, ToolSpec
from turnout.llm.models import UNKNOWN_CONTEXT_TOKENS, Models
from turnout.llm.prices import Tokens

if TYPE_CHECKING:
    from turnout.llm.wire.client import Client

SMALL_CONTEXT_TOKENS = 32_000
LONG_PROMPT_TOKENS = 8000

_TOOL = ToolSpec(
    name="report",
    description="Report that you are ready.",
    parameters={"type": "object", "properties": {"status": {"type": "string"}}, "required": ["status"]},
)
_ASK = Message(role="user", content='Call the tool `report` with the status "ready".')


async def try_out(models: Models, choices: Sequence[Choice]) -> str:
    distinct = {choice.endpoint: choice for choice in choices}
    return "; ".join([await _report(models, choice) for choice in distinct.values()])


async def _report(models: Models, choice: Choice) -> str:
    client = await models.client(choice.endpoint)
    reply = await client.ask(Call([_ASK], 1000, [_TOOL], effort=choice.effort), [])
    if not reply.tool_calls:
        notes = [f"{choice.name} answers", "Warning: it called no tool when asked to, which fixes need"]
    elif reply.extra_content == WRITTEN:
        notes = [f"{choice.name} answers, and writes its tool calls as text"]
    else:
        notes = [f"{choice.name} answers, and calls tools"]
    if client.why_no_tools:
        notes.append(f"Warning: native tools were refused. {client.why_no_tools.rstrip('.')}")
    if client.ends_on:
        notes.append(f"Warning: its vendor's date for shutting it down is {client.ends_on}")
    if context := await _about_context(client, choice.context_tokens or client.context_tokens):
        notes.append(context)
    if models.prices.cost(choice.endpoint, Tokens()) is None:
        notes.append("Only the token cap applies until TURNOUT_PRICES_FILE gives its price")
    return ". ".join(notes)


async def _about_context(client: "Client", tokens: int | None) -> str | None:
    if tokens:
        small = f"Warning: its context window of {tokens:,} tokens is small for fixing"
        return small if tokens < SMALL_CONTEXT_TOKENS else None
    padding = "Skip this line, it only fills the page. " * (LONG_PROMPT_TOKENS // 10)
    with suppress(TurnoutError):  # a slow machine may time out, which says nothing about the window
        try:
            await client.ask(Call([Message(role="user", content=f"{padding}Say OK.")], 16), [])
        except PromptTooLong as error:
            return f"Warning: its context window is too small for fixing. {str(error).rstrip('.')}"
    return f"Its context window is taken to be {UNKNOWN_CONTEXT_TOKENS:,} tokens (TURNOUT_CONTEXT_TOKENS)"
