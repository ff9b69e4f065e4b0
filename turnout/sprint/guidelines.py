"""The confidence threshold that a team's Markdown guidelines set."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from turnout.core.errors import Invalid

_TITLE = re.compile(r"[\W\d]*confidence[\s_-]*threshold\b(?:\s+override)?[\s:=]*(?P<rest>.*)", re.IGNORECASE)
# All of a word that starts like a number, so that 3/4, 1e-1 and 0.6-0.8 are refused instead of read in part.
_NUMERIC_WORD = re.compile(
    r"(?<![\w.,/#-])[-+\u2212\u2013]?[.,]?\d(?:[\w.,/\u2013-]*\w)?(?:\s?(?:%|per ?cent\b))?", re.IGNORECASE
)
_NUMBER = re.compile(
    r"(?P<sign>[-+\u2212\u2013]?)(?P<digits>\d{0,20}[.,]?\d{1,20})\s?(?P<percent>%|per ?cent)?", re.IGNORECASE
)
_HOW = "Write one number from 0 to 1, such as 0.75 or 75%."
_PLAIN_TEXT = 7  # deeper than any heading


class _Line(NamedTuple):
    number: int
    text: str
    level: int = _PLAIN_TEXT


def merged_threshold(guidelines: Iterable[tuple[str, str]]) -> Decimal | None:
    """Of `(source, text)` pairs, the last that has the section wins. None if none has."""
    thresholds = [
        _threshold_in(section, source) for source, text in guidelines for section in _sections(text)
    ]
    return thresholds[-1] if thresholds else None


def parse_threshold(text: str, place: str) -> Decimal:
    number = _NUMBER.fullmatch(text.strip())
    if not number:
        raise Invalid(f"{place}: cannot read {text[:60]!r} as a confidence threshold. {_HOW}")
    value = Decimal(number["digits"].replace(",", ".")) / (100 if number["percent"] else 1)
    if value > 1 or (value and number["sign"] not in ("", "+")):
        raise Invalid(f"{place}: the confidence threshold {text.strip()} is outside 0 to 1. {_HOW}")
    return value


def _sections(text: str) -> list[list[_Line]]:
    """Each begins with what follows the title on its own line."""
    sections: list[list[_Line]] = []
    is_open = False
    for line in _lines(text):
        is_open = is_open and line.level > min(sections[-1][0].level, _PLAIN_TEXT - 1)
        title = _TITLE.fullmatch(line.text)
        if title and _is_title(line, title["rest"]) and not is_open:
            sections.append([line._replace(text=title["rest"])])
            is_open = True
        elif is_open:
            sections[-1].append(line)
    return sections


def _is_title(line: _Line, rest: str) -> bool:
    """Not a sentence that starts alike, nor a heading such as "Confidence threshold history"."""
    return not rest or (line.level < _PLAIN_TEXT and not rest[0].isalpha())


def _threshold_in(section: list[_Line], source: str) -> Decimal:
    found = [(line, word) for line in section for word in _NUMERIC_WORD.findall(line.text)]
    alone = [(line, word) for line, word in found if line.text.strip(" .") == word.lstrip(".")]
    # In a sentence, "0.75 since sprint 12" has only one number that looks like a threshold.
    fractional = [(line, word) for line, word in found if re.search(r"[.,%]|cent", word)]
    values: dict[Decimal, str] = {}
    for line, word in alone or fractional or found:
        place = f"{source}, line {line.number}"
        values.setdefault(parse_threshold(word, place), word)
        if len(values) > 1:
            raise Invalid(
                f"{place}: the confidence threshold could be {' or '.join(values.values())}. "
                "Put the one that counts on a line of its own."
            )
    if not values:
        raise Invalid(
            f"{source}, line {section[0].number}: the Confidence Threshold section holds no number. {_HOW}"
        )
    return next(iter(values))


def _lines(text: str) -> Iterator[_Line]:
    """The text as it reads, without markup, comments and list numbers."""
    # People leave out the space after ##, or type a no-break one.
    text = re.sub(r"(?m)^(#{2,6})(?=[^\s#])", r"\1 ", text.replace("\N{NO-BREAK SPACE}", " "))
    level = _PLAIN_TEXT
    for token in MarkdownIt().enable("strikethrough").parse(text):
        first = token.map[0] + 1 if token.map else 0
        if token.type in ("heading_open", "heading_close"):
            level = int(token.tag[1]) if token.nesting == 1 else _PLAIN_TEXT
        elif token.type == "inline":
            for offset, line in enumerate(_shown(token).split("\n")):
                yield _Line(first + offset, line.strip(), level)
        elif token.type in ("fence", "code_block"):
            # Code may hold the number, but a heading inside it is only an example.
            for offset, line in enumerate(token.content.split("\n"), token.type == "fence"):
                if not _TITLE.fullmatch(line) or _NUMERIC_WORD.search(line):
                    yield _Line(first + offset, line.strip())


def _shown(inline: Token) -> str:
    pieces, is_struck = [], False
    for part in inline.children or []:
        if part.type in ("s_open", "s_close"):
            is_struck = part.nesting == 1
        elif part.type in ("softbreak", "hardbreak"):
            pieces.append("\n")
        elif part.type in ("text", "code_inline") and not is_struck:
            pieces.append(part.content)
    return "".join(pieces)
