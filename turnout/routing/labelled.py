"""Reads labelled messages, and lists of routes, as people save them: JSON lines, a JSON list or CSV."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from turnout.core.csv_files import read_rows
from turnout.core.errors import Invalid, Malformed, TooLarge
from turnout.core.storable import storable
from turnout.core.text_files import MEGABYTE, decoded, read_bytes
from turnout.routing.alike import normalise

MAX_BYTES = 50_000_000
MAX_ROWS = 200_000
_NO_ROUTE = {"", "null", "none", "n/a", "#n/a", "na", "nan", "\\n", "oos", "out of scope"}
_FENCE = "```"
_BETWEEN_JSON = re.compile(rf"(?:[\s,\ufeff]++|(?:#|//|{_FENCE})[^\r\n]*+)*+")
_STARTS_AS_JSON = re.compile(_BETWEEN_JSON.pattern + r"(\{|\[\s*+[{\]])")


@dataclass(frozen=True, slots=True)
class Labelled:
    text: str
    route: str | None
    """None: out of scope."""
    place: str = ""
    """The file and line, for error messages."""

    @property
    def alike(self) -> str:
        return normalise(self.text)


@dataclass(frozen=True)
class _Shape:
    """Two fields, each with the names that people give it, the preferred first."""

    key: tuple[str, ...]
    value: tuple[str, ...]

    @property
    def hint(self) -> str:
        key, value = self.key[0], self.value[0]
        return f'Use JSON lines such as {{"{key}": "...", "{value}": "..."}}, or CSV headed {key},{value}.'


_MESSAGES = _Shape(
    ("text", "message", "utterance", "content", "query", "question", "prompt", "example"),
    ("route", "agent", "agent name", "label", "intent", "category"),
)
_ROUTES = _Shape(("name", "route", "agent"), ("description",))
_Row = tuple[str, str, str]  # the place, the key, the value


def read_labelled(file: Path, *, routes: Iterable[str] | None = None) -> list[Labelled]:
    return parse_labelled(read_file(file), str(file), routes=routes)


def parse_labelled(content: bytes, source: str, *, routes: Iterable[str] | None = None) -> list[Labelled]:
    """`source` names the file in errors. With `routes`, a label must be one of them, and is spelled as it is.

    Labels that differ only in letter case, or in spaces, hyphens and underscores, name one route.
    """
    names = None if routes is None else list(routes)
    exact = set(names or ())
    spelled = {_folded(name): name for name in names or ()}
    messages = []
    for place, text, label in _rows(content, source, _MESSAGES):
        text = storable(text.replace("\0", ""))  # NUL is padding from fixed-width exports
        if not text.strip():
            raise Invalid(f"{place}: the message is empty. Fill it in, or delete the row.")
        message, label = Labelled(text, None, place), storable(label.strip())
        if label in exact:
            message = replace(message, route=label)
        elif (folded := _folded(label)) in spelled:
            message = replace(message, route=spelled[folded])
        elif folded not in _NO_ROUTE:
            if names is not None:
                raise Invalid(f"{place}: there is no route {label[:80]!r}. {_choices(label, names)}")
            message = replace(message, route=spelled.setdefault(folded, label))
        messages.append(message)
    return messages


def read_routes(file: Path) -> dict[str, str]:
    """Each route's description, by its name."""
    routes: dict[str, str] = {}
    for place, name, description in _rows(read_file(file), str(file), _ROUTES):
        if not name.strip():
            raise Invalid(f"{place}: the route has no name.")
        if name.strip() in routes:
            raise Invalid(f"{place}: the route {name[:80]!r} is listed twice.")
        routes[name.strip()] = description.strip()
    return routes


def read_file(file: Path) -> bytes:
    return read_bytes(file, max_megabytes=MAX_BYTES // MEGABYTE)


def _rows(content: bytes, source: str, shape: _Shape) -> list[_Row]:
    if len(content) > MAX_BYTES:
        raise TooLarge(f"{source} is larger than {MAX_BYTES // MEGABYTE} MB. Split it into several files.")
    text = decoded(content, source)
    found: Iterable[_Row] = ()
    if _STARTS_AS_JSON.match(text):
        found = (_from_json(record, place, shape) for place, record in _json_records(text, source, shape))
    elif text.strip():
        found = _csv_rows(text, source, shape)
    rows = list(islice(found, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise TooLarge(f"{source} has more than {MAX_ROWS:,} rows. Split it into several files.")
    if not rows:
        raise Invalid(f"{source} has no rows. {shape.hint}")
    return rows


def _json_records(text: str, source: str, shape: _Shape) -> Iterator[tuple[str, object]]:
    """Values one after another, however they are spread over lines. A list gives its items."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    decoder = json.JSONDecoder(strict=False)
    line, counted, end = 1, 0, 0
    while (between := _BETWEEN_JSON.match(text, end)) and (start := between.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            at = error.lineno if text[start] == "[" else line
            raise Malformed(f"{source}, line {at}: this is not JSON ({error.msg}). {shape.hint}") from error
        except (ValueError, RecursionError) as error:
            raise Malformed(
                f"{source}, line {line}: the JSON nests too deeply, or a number is too long."
            ) from error
        if isinstance(value, list):
            yield from ((f"{source}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{source}, line {line}", value


def _from_json(record: object, place: str, shape: _Shape) -> _Row:
    if not isinstance(record, dict):
        raise Invalid(f"{place}: this is not a JSON object. {shape.hint}")
    names, values, found = list(record), list(record.values()), []
    for wanted in (shape.key, shape.value):
        if (column := _column(names, wanted, place)) is None:
            raise Invalid(f'{place}: there is no "{wanted[0]}". {shape.hint}')
        value = values[column]
        if isinstance(value, bool) or not isinstance(value, str | int | None):
            raise Invalid(f'{place}: "{wanted[0]}" must be text. {shape.hint}')
        found.append("" if value is None else str(value))
    return place, found[0], found[1]


def _csv_rows(text: str, source: str, shape: _Shape) -> Iterator[_Row]:
    first: list[str] = []

    def columns_of(cells: list[str]) -> list[int] | None:
        if first and cells != first:  # "question,category" further down is a message and its label
            return None
        names = {_folded(cell[:100]) for cell in cells}
        if names.isdisjoint(shape.key) or names.isdisjoint(shape.value):
            return None
        first[:] = cells
        return [_column(cells, wanted, f"{source}, header") or 0 for wanted in (shape.key, shape.value)]

    for row in read_rows(text, source, columns_of, wanted=f"that names both columns. {shape.hint}"):
        place, (key, value) = f"{source}, line {row.line}", row.columns
        if len(row.cells) <= max(key, value):
            raise Invalid(
                f"{place}: there are fewer cells than headings. To leave the last cell empty, end the row "
                "with a separator. If this is a note, delete it."
            )
        yield place, row.cells[key], row.cells[value]


def _column(names: Sequence[str], wanted: Sequence[str], place: str) -> int | None:
    folded = [_folded(name) for name in names]
    for name in wanted:
        if folded.count(name) > 1:
            raise Invalid(f'{place}: "{name}" is there twice. Rename one of them.')
        if name in folded:
            return folded.index(name)
    return None


def _folded(name: str) -> str:
    return normalise(unicodedata.normalize("NFKC", name).replace("_", " ").replace("-", " ")).rstrip(".:")


def _choices(label: str, names: list[str]) -> str:
    if close := get_close_matches(label[:80], names, n=1):
        return f"Did you mean {close[0]!r}?"
    listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    return (
        f"The routes are: {listed or 'none yet'}. Leave the label empty for a message that is out of scope."
    )
