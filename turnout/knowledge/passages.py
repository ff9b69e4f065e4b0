"""Cuts a document's sections into passages that are short enough to embed whole and to quote."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from turnout.core.errors import TooLarge
from turnout.core.redaction import redact

PASSAGE_CHARS = 800
MAX_PASSAGES = 20_000

# Where to cut, best first: after a paragraph, a sentence, a line, a word.
_BREAKS = [re.compile(rf"(?s).*{end}") for end in (r"\n\n", r"(?:[.!?]\s|。)", r"\n", r"\s")]


class Passage(NamedTuple):
    text: str
    page: int | None = None
    heading: str | None = None


def searched_text(heading: str | None, text: str) -> str:
    """A section often names its subject in its heading alone."""
    return f"{heading}\n{text}" if heading else text


def cut(sections: Iterable[Passage]) -> list[Passage]:
    passages = []
    for section in sections:
        heading = section.heading and redact(section.heading)
        for text in _pieces(redact(section.text)):
            passages.append(Passage(text, section.page, heading))
            if len(passages) > MAX_PASSAGES:
                raise TooLarge(f"The document has more than {MAX_PASSAGES:,} passages. Split it.")
    return passages


def _pieces(text: str) -> Iterator[str]:
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.splitlines()))
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            breaks = (pattern.match(text, start + PASSAGE_CHARS // 4, end) for pattern in _BREAKS)
            end = next((found.end() for found in breaks if found), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
