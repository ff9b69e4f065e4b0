"""Fits a conversation into the model's context window. It only grows at its end until that is full."""

from collections.abc import Sequence
from typing import Protocol

from turnout.llm.messages import Abilities, Message, ToolSpec
from turnout.sandbox.process import shorten
from turnout.triage.fixer.transcript import Transcript, uses_in

CHARS_PER_TOKEN = 3  # code takes more tokens than prose
IMAGE_CHARS = 1600 * CHARS_PER_TOKEN
MIN_CHARS = 4000
MAX_RESULT_CHARS = 30_000


class Opening(Protocol):
    def messages(self, chars: int, *, with_images: bool) -> list[Message]:
        """The same for the same arguments, and ending in a message of the user's."""

    def state(self) -> str:
        """What the model must still know once its first turns are dropped."""


class Window:
    def __init__(
        self, transcript: Transcript, opening: Opening, abilities: Abilities, tools: Sequence[ToolSpec]
    ) -> None:
        self._transcript = transcript
        self._opening = opening
        self._sees = abilities.sees_images
        tokens = abilities.context_tokens - min(abilities.reply_tokens, abilities.context_tokens // 4)
        self._chars = tokens * CHARS_PER_TOKEN
        self._tool_chars = sum(len(each.model_dump_json()) for each in tools)

    def messages(self) -> list[Message]:
        transcript = self._transcript
        with_images = self._sees and not transcript.blind
        *start, task = self._opening.messages(self._whole * 2 // 5, with_images=with_images)
        room = self._whole - self._tool_chars - _size([*start, task])
        kept = [turn.messages() for turn in transcript.turns[transcript.forgotten :]]
        if sum(map(_size, kept)) + len(transcript.reminder) > room:
            # Many turns go at once, since each change to the prompt's start loses the server's cache.
            while kept and sum(map(_size, kept)) > (room // 2 if len(kept) > 1 else room * 3 // 4):
                kept.pop(0)
            transcript.forgotten = len(transcript.turns) - len(kept)
            transcript.reminder = self._reminder(max(room // 4, 400))
        task = task.model_copy(update={"content": task.content + transcript.reminder})
        return [*start, task, *(message for messages in kept for message in messages)]

    def room_for_result(self, calls: int) -> int:
        """The results of one reply share a fifth of the window."""
        return max(min(self._whole // 5 // max(calls, 1), MAX_RESULT_CHARS), 400)

    def shrink(self, too_long: Sequence[Message]) -> bool:
        """False if a smaller prompt would be of no use."""
        smaller = min(_size(too_long) + self._tool_chars, self._whole) * 2 // 3
        if smaller >= MIN_CHARS:
            self._transcript.max_chars = smaller
        return smaller >= MIN_CHARS

    @property
    def _whole(self) -> int:
        return min(self._chars, self._transcript.max_chars or self._chars)

    def _reminder(self, chars: int) -> str:
        gone = self._transcript.turns[: self._transcript.forgotten]
        calls = "\n".join(use.line for turn in gone for use in uses_in(turn))
        return (
            f"\n\n# Earlier steps\nYour first {len(gone)} replies and their results were removed to make "
            f"room. Read again whatever you still need. The calls were:\n{shorten(calls, chars // 3)}\n"
            f"{shorten(self._opening.state(), chars // 2)}"
        )


def _size(messages: Sequence[Message]) -> int:
    return sum(
        len(each.content)
        + sum(len(call.arguments) for call in each.tool_calls)
        + len(each.images) * IMAGE_CHARS
        for each in messages
    )
