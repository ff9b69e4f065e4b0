"""Detects errands: requests in which a front end quotes the chat to get a title, tags or follow-ups.

Such a request must not do again what the quoted messages ask for. Nothing but its wording marks it.
"""

import re
from collections.abc import Sequence

from turnout.llm.messages import Message

_QUOTED_CHAT = "</chat_history>"  # in each of Open WebUI's templates that quotes several messages
_INSTRUCTION = re.compile(
    r"\btitle (for|summari[sz]ing) (the|this) (following )?(chat|conversation)\b"
    r"|\bthrough a fitting emoji\b",
    re.IGNORECASE,
)
_OPENING_CHARS = 400


def is_errand(content: str, history: Sequence[Message]) -> bool:
    if any(each.role != "system" for each in history):
        return False
    instructions = [content, *(each.content for each in history)]
    return _QUOTED_CHAT in content or any(_INSTRUCTION.search(each[:_OPENING_CHARS]) for each in instructions)
