"""A conversation as it is stored after each model call and result, so that another worker can carry on."""

import json
from contextlib import suppress

from pydantic import BaseModel, Field

from turnout.llm.messages import Message, ToolCall

MAX_LINE_CHARS = 300


class Result(BaseModel):
    text: str
    refused: bool = False


class Turn(BaseModel):
    reply: Message
    truncated: bool = False
    results: list[Result] = []  # one for each call that has been carried out
    notice: str = ""  # what the model was told beside them

    @property
    def is_open(self) -> bool:
        return len(self.results) < len(self.reply.tool_calls)

    def messages(self) -> list[Message]:
        answers = [
            Message(role="tool", tool_call_id=call.id, content=result.text)
            for call, result in zip(self.reply.tool_calls, self.results, strict=True)
        ]
        if not answers:
            return [self.reply, Message(role="user", content=self.notice)]
        answers[-1].content = f"{answers[-1].content}\n\n{self.notice}".rstrip()
        return [self.reply, *answers]


class ToolUse(BaseModel):
    tool: str
    input: str = Field(description="The command, or else the tool's first argument.")
    output: str | None = Field(description="Null while it runs.")
    refused: bool = False

    @property
    def line(self) -> str:
        return f"{self.tool.capitalize()}: {' '.join(self.input.split())}"[:MAX_LINE_CHARS]


class Transcript(BaseModel):
    turns: list[Turn] = []
    first_turn: int = 0  # of this step, to which the caps apply
    seconds: float = 0  # in this step
    forgotten: int = 0  # the number of turns that no longer fit in the prompt
    reminder: str = ""  # the summary that replaces them
    max_chars: int | None = None  # set once the server has found a prompt too long
    blind: bool = False  # set once the server has refused images

    def begin_step(self) -> None:
        self.first_turn, self.seconds = len(self.turns), 0

    def tool_uses(self) -> list[ToolUse]:
        return [use for turn in self.turns for use in uses_in(turn)]


def uses_in(turn: Turn) -> list[ToolUse]:
    results: list[Result | None] = [*turn.results, None]
    return [
        ToolUse(
            tool=call.name,
            input=_main_argument(call),
            output=result.text if result else None,
            refused=bool(result and result.refused),
        )
        for call, result in zip(turn.reply.tool_calls, results, strict=False)
    ]


def _main_argument(call: ToolCall) -> str:
    with suppress(ValueError, AttributeError, RecursionError):
        given = json.loads(call.arguments)
        for name in ("command", "path", "text", "title", "cause", "reason"):
            if isinstance(given.get(name), str):
                return str(given[name])
    return call.arguments
