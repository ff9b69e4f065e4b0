"""Finds a chat template's markup in a reply, where a server has let it through."""

import json
import re
from collections.abc import Iterator

MAX_JSON_VALUES = 200  # a value that is not JSON after all costs time in proportion to the whole reply
MAX_QUOTED_CHARS = 200

THINKING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "<reasoning>": "</reasoning>",
    "<thought>": "</thought>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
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
    "<\uff5cend▁of▁sentence\uff5c>",
)

_QUOTED = (
    r"""(?P<code>^[ ]*+(?P<fence>`{3,}+)[^`\n]*+\n(?s:.*?)(?:^[ ]*+(?P=fence)|(?P<open>\Z))|`[^`\n]++`)"""
)
_WORD_STARTS = re.compile(r"""(?:[^.!?\s] |["'(*])\Z""")
_WORD_ENDS = re.compile(r""" [a-z(]|["'),.;:?*]""")
_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks in strings


def any_of(tags: tuple[str, ...]) -> str:
    return "|".join(map(re.escape, tags))


def json_at(text: str, start: int) -> tuple[object, int] | None:
    """The value that starts there, and its end."""
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None


def unquoted(
    pattern: str, text: str, start: int = 0, *, open_fence_quotes: bool = True
) -> Iterator[re.Match[str]]:
    """The matches that are neither in Markdown code nor in a JSON object."""
    search = re.compile(rf'{_QUOTED}|(?P<json>\{{\s*+")|{pattern}', re.MULTILINE).search
    values = 0
    while found := search(text, start):
        start = found.end()
        if found["json"]:
            values += 1
            if values <= MAX_JSON_VALUES and (value := json_at(text, found.start())):
                start = value[1]
        elif found["open"] is not None and not open_fence_quotes:
            start = found.end("fence")
        elif not found["code"]:
            yield found


def answer_in(reply: str) -> str:
    """Without the thinking in it, and without what a server lets follow the end of a turn."""
    for opening, closing in THINKING.items():
        if reply.lstrip().startswith(opening):
            reply = reply.partition(closing)[2].lstrip()
            break
    # Some templates open the thinking in the prompt, so that the reply only closes it.
    closings = unquoted(any_of(ANSWER_STARTS), reply, open_fence_quotes=False)
    if ends := [each.end() for each in closings if not (_is_word(each) or _ends_a_quoted_pair(each))]:
        reply = reply[ends[-1] :].lstrip()
    endings = unquoted(f"^(?:{any_of(tuple(THINKING))})|{any_of(TURN_ENDS)}", reply)
    reply = reply[: next((each.start() for each in endings if not _is_word(each)), None)]
    return reply if "<s>" in reply else reply.removesuffix("</s>")


def starts_mid_sentence(tag: re.Match[str]) -> bool:
    return bool(_WORD_STARTS.search(tag.string, max(tag.start() - 2, 0), tag.start()))


def _is_word(tag: re.Match[str]) -> bool:
    """A tag inside a sentence is being mentioned, not used as markup."""
    return starts_mid_sentence(tag) and bool(_WORD_ENDS.match(tag.string, tag.end()))


def _ends_a_quoted_pair(closing: re.Match[str]) -> bool:
    """As in "it writes <think>...</think> first"."""
    opening = next(key for key, value in THINKING.items() if value == closing[0])
    near = re.compile(rf"{re.escape(opening)}[^\n]*\Z")
    found = near.search(closing.string, max(closing.start() - MAX_QUOTED_CHARS, 0), closing.start())
    return bool(found and starts_mid_sentence(found))
