"""Finds a chat template's markup in a reply, where a server has let it through."""

import json
import re
from collections.abc import Iterator

MAX_JSON_VALUES = 200  # a value that is not JSON after all costs time in proportion to the whole reply

THINKING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
ANSWER_STARTS = tuple(THINKING.values())
TURN_ENDS = (
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|endoftext|>",
    "<|end|>",
    "<|return|>",
    "<end_of_turn>",
)

_QUOTED = r"""(?P<code>^[ ]*+(?P<fence>`{3,}+)[^`\n]*+\n(?s:.*?)(?:^[ ]*+(?P=fence)|\Z)|`[^`\n]++`)"""
_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks in strings


def any_of(tags: tuple[str, ...]) -> str:
    return "|".join(map(re.escape, tags))


def json_at(text: str, start: int) -> tuple[object, int] | None:
    """The value that starts there, and its end."""
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None


def unquoted(pattern: str, text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """The matches that are neither in Markdown code nor in a JSON object."""
    search = re.compile(rf'{_QUOTED}|(?P<json>\{{\s*+")|{pattern}', re.MULTILINE).search
    values = 0
    while found := search(text, start):
        start = found.end()
        if found["json"]:
            values += 1
            if values <= MAX_JSON_VALUES and (value := json_at(text, found.start())):
                start = value[1]
        elif not found["code"]:
            yield found


def answer_in(reply: str) -> str:
    """Without the thinking before it, and without what a server lets follow the end of a turn."""
    for opening, closing in THINKING.items():
        if reply.lstrip().startswith(opening):
            reply = reply.partition(closing)[2].lstrip()
            break
    else:
        # Some templates open the thinking in the prompt, so that the reply only closes it.
        if found := _first_used(ANSWER_STARTS, reply):
            reply = reply[found.end() :].lstrip()
    return reply[: found.start()] if (found := _first_used(TURN_ENDS, reply)) else reply


def _first_used(tags: tuple[str, ...], text: str) -> re.Match[str] | None:
    """A tag that stands in a sentence like a word is only being spoken of."""
    for found in unquoted(any_of(tags), text):
        before, after = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
        if not (before and after and before in " \"'(" and after in " \"'),.;:?"):
            return found
    return None
