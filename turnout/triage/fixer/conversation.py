"""The loop: ask the model, carry out its calls, store both, and ask again until the work is done."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from turnout.core.errors import Invalid, OverBudget
from turnout.core.fields import describe_errors
from turnout.core.redaction import redact_code
from turnout.core.schemas import schema_of
from turnout.core.storable import storable
from turnout.llm.errors import ImagesRefused, PromptTooLong
from turnout.llm.messages import Abilities, Completion, Message, ToolCall, ToolSpec
from turnout.sandbox.process import shorten
from turnout.triage.fixer.transcript import Result, Transcript, Turn
from turnout.triage.fixer.window import Opening, Window

MAX_CALLS_IN_REPLY = 20
MAX_FRUITLESS_REPLIES = 5
STEPS_LEFT_WARNING = 5

Context = TypeVar("Context")


@dataclass(frozen=True)
class Tool(Generic[Context]):
    spec: ToolSpec
    arguments: type[BaseModel]
    run: Callable[[Context, Any], Awaitable[str]]


def tool(run: Callable[[Context, Any], Awaitable[str]]) -> Tool[Context]:
    """The function gives the name, the description and the arguments. It raises `Invalid` to refuse."""
    arguments, description = run.__annotations__["args"], " ".join((run.__doc__ or "").split())
    return Tool(
        ToolSpec(name=run.__name__, description=description, parameters=schema_of(arguments)), arguments, run
    )


class Ask(Protocol):
    def __call__(
        self, messages: Sequence[Message], *, tools: Sequence[ToolSpec]
    ) -> Awaitable[Completion]: ...


@dataclass(frozen=True)
class Model:
    """The model as one run may use it."""

    ask: Ask
    abilities: Abilities
    max_steps: int
    max_seconds: float


class Stuck(OverBudget):
    """The model has stopped making progress."""


@dataclass
class Conversation(Generic[Context]):
    model: Model
    transcript: Transcript
    opening: Opening
    tools: Sequence[Tool[Context]]
    context: Context
    is_done: Callable[[], bool]
    save: Callable[[], Awaitable[None]] | None = None
    held: Collection[str] = ()  # secrets

    def __post_init__(self) -> None:
        self._specs = [each.spec for each in self.tools]
        self._window = Window(self.transcript, self.opening, self.model.abilities, self._specs)
        self._began = time.monotonic() - self.transcript.seconds

    async def run(self) -> None:
        cap = self.model.max_seconds
        try:
            async with asyncio.timeout(cap - self.transcript.seconds) as deadline:
                turns = self.transcript.turns
                if turns and turns[-1].is_open:
                    await self._carry_out(turns[-1], turns[-1].reply.tool_calls)
                while not self.is_done():
                    await self._take_turn()
        except TimeoutError:
            if not deadline.expired():
                raise
            raise OverBudget(f"The model's work took over {cap:g} s (TURNOUT_MAX_FIX_SECONDS).") from None

    async def _take_turn(self) -> None:
        left = self._steps_left()
        reply = await self._ask()
        turn = Turn(reply=self._storable(reply.message), truncated=reply.truncated)
        if not reply.tool_calls:
            turn.notice = f"Go on by calling a tool: {', '.join(each.name for each in self._specs)}."
        if left == STEPS_LEFT_WARNING + 1:
            turn.notice = f"{turn.notice} You have {STEPS_LEFT_WARNING} replies left.".strip()
        self.transcript.turns.append(turn)
        await self._save()
        await self._carry_out(turn, reply.tool_calls)

    def _steps_left(self) -> int:
        turns = self.transcript.turns[self.transcript.first_turn :]
        recent = list(zip([None, *turns], turns, strict=False))[-MAX_FRUITLESS_REPLIES:]
        if len(recent) == MAX_FRUITLESS_REPLIES and all(_is_fruitless(*pair) for pair in recent):
            last = (
                turns[-1].results[-1].text.partition("\n")[0][:300] if turns[-1].results else "No tool call."
            )
            raise Stuck(f"The model got no further in {MAX_FRUITLESS_REPLIES} replies. The last: {last}")
        if len(turns) >= self.model.max_steps:
            raise OverBudget(f"The model took all {self.model.max_steps} steps (TURNOUT_MAX_FIX_STEPS).")
        return self.model.max_steps - len(turns)

    async def _ask(self) -> Completion:
        while True:
            messages = self._window.messages()
            try:
                return await self.model.ask(messages, tools=self._specs)
            except ImagesRefused:
                if self.transcript.blind:
                    raise
                self.transcript.blind = True
            except PromptTooLong:
                if not self._window.shrink(messages):
                    raise

    async def _carry_out(self, turn: Turn, calls: Sequence[ToolCall]) -> None:
        room = self._window.room_for_result(min(len(calls), MAX_CALLS_IN_REPLY))
        for call in calls[len(turn.results) :]:
            try:
                result = Result(text=await self._call(turn, call))
            except Invalid as error:
                result = Result(text=str(error), refused=True)
            # Masked whole, since a part of a key may not be known for one.
            result.text = shorten(self._masked(result.text), room)
            turn.results.append(result)
            await self._save()

    async def _call(self, turn: Turn, call: ToolCall) -> str:
        if self.is_done():
            raise Invalid("Not carried out: the call before it ended the step.")
        if len(turn.results) >= MAX_CALLS_IN_REPLY:
            raise Invalid(f"Not carried out: a reply may have {MAX_CALLS_IN_REPLY} calls.")
        if turn.truncated and len(turn.results) + 1 == len(turn.reply.tool_calls):
            raise Invalid("Not carried out: your reply was cut off at its length limit. Make it shorter.")
        offered = {each.spec.name: each for each in self.tools}
        if not (chosen := offered.get(call.name)):
            raise Invalid(f"There is no tool {call.name[:50]} now. The tools are: {', '.join(offered)}.")
        try:
            arguments = chosen.arguments.model_validate_json(call.arguments.strip() or "{}")
        except ValidationError as error:
            raise Invalid(
                f"The arguments of {call.name} are wrong. {describe_errors(error.errors())}"
            ) from None
        return await chosen.run(self.context, arguments)

    def _storable(self, reply: Message) -> Message:
        """The calls are carried out as the model wrote them. Only what is stored is masked."""
        calls = [
            call.model_copy(update={"arguments": self._masked_arguments(call.arguments)})
            for call in reply.tool_calls
        ]
        return reply.model_copy(update={"content": self._masked(reply.content), "tool_calls": calls})

    def _masked_arguments(self, written: str) -> str:
        try:
            given = dict(json.loads(written))
        except (ValueError, TypeError, RecursionError):
            return self._masked(written)
        masked = {name: self._masked(each) if isinstance(each, str) else each for name, each in given.items()}
        return self._masked(written if masked == given else json.dumps(masked))

    def _masked(self, text: str) -> str:
        return redact_code(storable(text), self.held)

    async def _save(self) -> None:
        self.transcript.seconds = time.monotonic() - self._began
        if self.save:
            await self.save()


def _is_fruitless(before: Turn | None, turn: Turn) -> bool:
    """Nothing in it was carried out, or it repeats the turn before it, with the same results."""

    def gist(each: Turn) -> object:
        return [(call.name, call.arguments) for call in each.reply.tool_calls], each.results

    return all(result.refused for result in turn.results) or (
        before is not None and gist(before) == gist(turn)
    )
