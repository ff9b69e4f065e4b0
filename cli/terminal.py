"""What commands print. Other people's text stays text: no markup, and no control characters."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from pydantic_core import to_json
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def printable(text: object) -> str:
    return _CONTROL.sub("\ufffd", str(text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


class Screen:
    def __init__(self, *, stderr: bool = False) -> None:
        self.console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)

    def say(self, *parts: str | tuple[str, str], end: str = "\n") -> None:
        """Each part is text, or text and its style. Lines are not broken, so that links can be copied."""
        styled = [(each, "") if isinstance(each, str) else each for each in parts]
        line = Text.assemble(*((printable(text), style) for text, style in styled))
        self.console.print(line, soft_wrap=True, end=end)

    def heading(self, text: str) -> None:
        self.say("\n", (text, "bold"))

    def passage(self, text: str) -> None:
        for line in Text(printable(text.strip())).wrap(self.console, self.console.width - 2):
            self.say(f"  {line.plain}".rstrip())

    def listing(self, output: str) -> None:
        """A program's output, whose lines stay as they are."""
        for line in output.strip().splitlines():
            self.say(f"  {line}".rstrip())

    def facts(self, facts: dict[str, object]) -> None:
        shown = {name: value for name, value in facts.items() if value}
        width = max(map(len, shown), default=0)
        for name, value in shown.items():
            self.say((f"  {name:<{width}}  ", "dim"), str(value))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
        for row in rows:
            table.add_row(*("" if cell is None else printable(cell) for cell in row))
        self.console.print(table)

    def diff(self, patch: str) -> None:
        for line in patch.rstrip("\n").split("\n"):
            self.say((f"  {line.removesuffix(chr(13))}", _DIFF_STYLES.get(line[:1], "")))


def print_json(value: object) -> None:
    typer.echo(to_json(value, indent=2, ensure_ascii=True))


def complain(message: str) -> None:
    Screen(stderr=True).say(("Error: ", "bold red"), message)
