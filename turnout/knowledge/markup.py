"""Markdown and HTML as sections, each under the path of its headings."""

import re
import time
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import count

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from turnout.core.errors import TooLarge
from turnout.knowledge.passages import Passage

MAX_MARKUP_SECONDS = 30
MAX_MARKDOWN_PARTS = 500_000  # lines, or the parser's tokens: each takes some hundred bytes

_HEADING_CHARS = 120
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "title"}
_PARAGRAPHS = {"p", "div", "section", "article", "blockquote", "pre", "table", "dl", "hr"}
_LINES = {"br", "dt", "dd", "caption", "figcaption", "summary", "header", "footer", "aside"}
_FRONT_MATTER = re.compile(r"---[ \t]*\n\w+:.*\n(?:.+\n)*?---[ \t]*\n")


class _Outline:
    def __init__(self) -> None:
        self._titles: dict[int, str] = {}

    def enter(self, level: int, title: str) -> None:
        self._titles = {above: name for above, name in self._titles.items() if above < level}
        self._titles[level] = " ".join(title.split())

    def section(self, text: str, *, next_level: int) -> Passage:
        """A heading with nothing under it, not even a subheading, is its own text."""
        if not text.strip() and self._titles and next_level <= max(self._titles):
            text = self._titles[max(self._titles)]
        path = " > ".join(title[:_HEADING_CHARS] for title in self._titles.values() if title)
        return Passage(text, heading=path or None)


def _require_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TooLarge(f"The document takes more than {MAX_MARKUP_SECONDS} s to read. Split it.")


def parse_markdown(parser: MarkdownIt, text: str) -> list[Token]:
    """Within limits, which the library has none of. It adds a rule to `parser`."""
    deadline = time.monotonic() + MAX_MARKUP_SECONDS

    def require_few(parts: int) -> None:
        if parts > MAX_MARKDOWN_PARTS:
            raise TooLarge(
                "The document has too many lines, list items or table cells. The limit is "
                f"{MAX_MARKDOWN_PARTS:,} lines, and about {MAX_MARKDOWN_PARTS // 5:,} list items. Split it."
            )

    def keep_limits(state: StateBlock, *_: object) -> bool:
        require_few(len(state.tokens))
        _require_time(deadline)
        return False

    require_few(text.count("\n"))
    parser.block.ruler.before("table", "limits", keep_limits)  # the first rule, tried at every block
    return parser.parse(text)


def markdown_sections(text: str) -> Iterator[Passage]:
    lines = text.split("\n")
    if front := _FRONT_MATTER.match(text):  # its closing dashes would make a heading of it
        text = "\n" * front[0].count("\n") + text[front.end() :]
    tokens = parse_markdown(MarkdownIt().disable("inline"), text)
    outline, start = _Outline(), 0
    for place, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            yield outline.section("\n".join(lines[start : token.map[0]]), next_level=_LEVELS[token.tag])
            outline.enter(_LEVELS[token.tag], tokens[place + 1].content)
            start = token.map[1]
    yield outline.section("\n".join(lines[start:]), next_level=0)


def html_sections(text: str) -> list[Passage]:
    reader = _HtmlReader()
    reader.feed(text)
    reader.close()
    reader.end_section(next_level=0)
    return reader.sections


class _HtmlReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.sections: list[Passage] = []
        self._outline = _Outline()
        self._parts: list[str] = []
        self._unseen: list[str] = []
        self._level = 0  # of the heading being read
        self._verbatim = False
        self._lists: list[Iterator[int] | None] = []  # those that are open, each with its numbers
        self._awaits_text = False  # of a cell or an item, whose first paragraph stays on its line
        self._deadline = time.monotonic() + MAX_MARKUP_SECONDS

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        _require_time(self._deadline)
        if tag in _UNSEEN:
            self._unseen.append(tag)
        elif self._unseen:
            return
        elif tag in _LEVELS:
            self.end_section(next_level=_LEVELS[tag])
            self._level = _LEVELS[tag]
        elif tag in ("ul", "ol"):
            self._end_heading()
            self._lists.append(count(1) if tag == "ol" else None)
        elif tag in _PARAGRAPHS:
            if tag != "div":
                self._end_heading()  # one that was never closed
            if tag == "table" or not self._awaits_text:
                self._parts.append("\n\n")
            self._verbatim |= tag == "pre"
        elif tag == "li":
            numbers = self._lists[-1] if self._lists else None
            self._start_item(f"\n{'  ' * len(self._lists[1:9])}{f'{next(numbers)}.' if numbers else '-'} ")
        elif tag in ("td", "th"):
            self._start_item(" | ")
        elif tag == "tr":
            self._start_item("\n")
        elif tag in _LINES:
            self._parts.append("\n")

    def _start_item(self, mark: str) -> None:
        while self._parts and not self._parts[-1].strip() and self._parts[-1] != "\n":
            self._parts.pop()  # the end of the last item's paragraph
        self._parts.append(mark)
        self._awaits_text = True

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            if tag == self._unseen[-1]:
                self._unseen.pop()
        elif tag in _LEVELS:
            self._end_heading()
        elif tag in ("ul", "ol"):
            del self._lists[-1:]
            self._parts.append("" if self._lists else "\n\n")
        elif tag in _PARAGRAPHS:
            self._parts.append("\n\n")
            self._verbatim &= tag != "pre"

    def handle_data(self, data: str) -> None:
        _require_time(self._deadline)  # each tag that is never closed has the parser scan to the end
        if not self._unseen and (data.strip() or not self._awaits_text):
            self._awaits_text = False
            self._parts.append(data if self._verbatim else re.sub(r"\s+", " ", data))

    def end_section(self, *, next_level: int) -> None:
        self._end_heading()
        self.sections.append(self._outline.section(self._take(), next_level=next_level))

    def _end_heading(self) -> None:
        if self._level:
            self._outline.enter(self._level, self._take())
            self._level = 0

    def _take(self) -> str:
        text, self._parts = "".join(self._parts), []
        return text
