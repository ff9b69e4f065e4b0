"""Reads rows of named fields as people save them: JSON lines, a JSON list or CSV."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from turnout.core.csv_files import read_rows
from turnout.core.errors import Invalid, Malformed, TooLarge
from turnout.core.text_files import MEGABYTE, decoded, read_bytes
from turnout.routing.alike import normalise

MAX_BYTES = 50_000_000
MAX_ROWS = 200_000
_FENCE = "```"
_BETWEEN_JSON = re.compile(rf"(?:[\s,\ufeff]++|(?:#|//|{_FENCE})[^\r\n]*+)*+")
_STARTS_AS_JSON = re.compile(_BETWEEN_JSON.pattern + r"(\{|\[\s*+[{\]])")


Names = tuple[str, ...]
"""What people call a field, the preferred first."""
Row = tuple[str, ...]
"""The file and line, for error messages, and then a value for each field."""


@dataclass(frozen=True)
class Shape:
    required: tuple[Names, ...]
    optional: tuple[Names, ...] = ()
    parts: str | None = None
    """A JSON object may list its rows under this name. It is then their first field."""

    @property
    def fields(self) -> tuple[Names, ...]:
        return self.required + self.optional

    @property
    def hint(self) -> str:
        names = [field[0] for field in self.fields]
        record = json.dumps(dict.fromkeys(names[bool(self.parts) :], "..."))
        line = f'{{"{self.parts}": [{record}]}}' if self.parts else record
        return f"Use JSON lines such as {line}, or CSV headed {','.join(names)}."


def read_file(file: Path) -> bytes:
    return read_bytes(file, max_megabytes=MAX_BYTES // MEGABYTE)


def rows_of(content: bytes, source: str, shape: Shape) -> list[Row]:
    if len(content) > MAX_BYTES:
        raise TooLarge(f"{source} is larger than {MAX_BYTES // MEGABYTE} MB. Split it into several files.")
    text = decoded(content, source)
    found: Iterable[Row] = ()
    if _STARTS_AS_JSON.match(text):
        found = _json_rows(text, source, shape)
    elif text.strip():
        found = _csv_rows(text, source, shape)
    rows = list(islice(found, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise TooLarge(f"{source} has more than {MAX_ROWS:,} rows. Split it into several files.")
    if not rows:
        raise Invalid(f"{source} has no rows. {shape.hint}")
    return rows


def _json_rows(text: str, source: str, shape: Shape) -> Iterator[Row]:
    for number, (place, record) in enumerate(_json_records(text, source, shape)):
        names = list(record) if isinstance(record, dict) else []
        column = _column(names, [shape.parts], place) if shape.parts else None
        if not isinstance(record, dict) or column is None:
            yield place, *_from_json(record, place, shape, shape.fields)
        elif isinstance(parts := record[names[column]], list):
            for position, part in enumerate(parts, 1):
                where = f"{place}, item {position} of its {shape.parts}"
                yield where, f"object {number}", *_from_json(part, where, shape, shape.fields[1:])
        else:
            raise Invalid(f'{place}: "{shape.parts}" must be a list. {shape.hint}')


def _json_records(text: str, source: str, shape: Shape) -> Iterator[tuple[str, object]]:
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


def _from_json(record: object, place: str, shape: Shape, fields: Sequence[Names]) -> list[str]:
    if not isinstance(record, dict):
        raise Invalid(f"{place}: this is not a JSON object. {shape.hint}")
    names, values, found = list(record), list(record.values()), []
    for wanted in fields:
        if (column := _column(names, wanted, place)) is None and wanted in shape.required:
            raise Invalid(f'{place}: there is no "{wanted[0]}". {shape.hint}')
        value = None if column is None else values[column]
        if isinstance(value, bool) or not isinstance(value, str | int | None):
            raise Invalid(f'{place}: "{wanted[0]}" must be text. {shape.hint}')
        found.append("" if value is None else str(value))
    return found


def _csv_rows(text: str, source: str, shape: Shape) -> Iterator[Row]:
    first: list[str] = []

    def columns_of(cells: list[str]) -> list[int | None] | None:
        if first and cells != first:  # "question,category" further down is a message and its label
            return None
        names = {folded_name(cell[:100]) for cell in cells}
        if any(names.isdisjoint(field) for field in shape.required):
            return None
        first[:] = cells
        return [_column(cells, wanted, f"{source}, header") for wanted in shape.fields]

    which = "both columns" if len(shape.fields) == 2 else "the columns"
    for row in read_rows(text, source, columns_of, wanted=f"that names {which}. {shape.hint}"):
        place = f"{source}, line {row.line}"
        if len(row.cells) <= max(column or 0 for column in row.columns):
            raise Invalid(
                f"{place}: there are fewer cells than headings. To leave the last cell empty, end the row "
                "with a separator. If this is a note, delete it."
            )
        yield place, *("" if column is None else row.cells[column] for column in row.columns)


def _column(names: Sequence[str], wanted: Sequence[str], place: str) -> int | None:
    folded = [folded_name(name) for name in names]
    for name in wanted:
        if folded.count(name) > 1:
            raise Invalid(f'{place}: "{name}" is there twice. Rename one of them.')
        if name in folded:
            return folded.index(name)
    return None


def folded_name(name: str) -> str:
    return normalise(unicodedata.normalize("NFKC", name).replace("_", " ").replace("-", " ")).rstrip(".:")
