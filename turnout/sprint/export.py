"""Jira's CSV export, as Jira writes it and as spreadsheets save it again."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from turnout.core.errors import Invalid, Malformed
from turnout.sprint.files import field_name, names_of

# Best first. Jira writes the header in the language of whoever exports.
_HEADINGS = {
    "id": "Issue key, Work item key, Key, Clé de ticket, Vorgangsschlüssel, Ticket id, Ticket, Id, Issue id",
    "summary": "Summary, Résumé, Zusammenfassung, Title",
    "type": "Issue Type, Work type, Type de ticket, Vorgangstyp, Type",
    "labels": "Labels, Label, Étiquettes, Stichwörter",
    "components": "Components, Component, Composants, Komponenten",
    "description": "Description, Beschreibung",
}
FIELD_NAMES = {field: list(map(field_name, names.split(", "))) for field, names in _HEADINGS.items()}

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_LOOKS_LIKE_AN_ID = re.compile(r"[^\s\d]*+\d\S*+")


@dataclass
class _Header:
    columns: dict[str, list[int]]
    width: int
    is_from_jira: bool


def records(text: str, source: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each ticket's place and fields. A further header may follow, as when exports are joined."""
    csv.field_size_limit(2**31 - 1)  # the file's size is the limit
    separator = _separator(text, source)
    header = None
    for line, cells in _rows(text, separator, source):
        might_be_header = header is None or not _LOOKS_LIKE_AN_ID.fullmatch(_cell(cells, header, "id"))
        if might_be_header and (found := _header(cells)):
            header = found
        elif header:
            yield f"line {line}", _record(cells, header, f"{source}, line {line}")


def _separator(text: str, source: str) -> str:
    for separator in _SEPARATORS:
        rows = csv.reader(io.StringIO(text[:1_000_000], newline=""), delimiter=separator)
        if any(map(_header, islice(filter(any, rows), _ROWS_ABOVE_HEADER))):
            return separator
    raise Invalid(
        f"{source}: found no header row with an Issue key column and one of Summary, Issue Type, Labels, "
        "Components or Description. If Jira wrote the header in another language, rename those columns."
    )


def _rows(text: str, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Malformed(
            f"{source}, line {line}: a quoted cell in this row does not end as it should ({error}). "
            'Close the quote, and write a quote inside a cell as "".'
        ) from error


def _header(cells: list[str]) -> _Header | None:
    # Excel and pandas number repeated columns: Labels2, Labels.1.
    names = [field_name(cell[:100]).rstrip("0123456789") for cell in cells]
    columns = {}
    for field, known in FIELD_NAMES.items():
        if best := next((name for name in known if name in names), None):
            accepted = known if field in ("labels", "components") else [best]
            columns[field] = [index for index, name in enumerate(names) if name in accepted]
    if "id" not in columns or len(columns) < 2:
        return None
    return _Header(columns, len(cells), is_from_jira="issueid" in names)


def _record(cells: list[str], header: _Header, place: str) -> dict[str, Any]:
    if any(cells[header.width :]):
        raise Malformed(
            f"{place}: the row has {len(cells)} cells and the header {header.width}. "
            "Put quotes around text that holds the separator."
        )
    ticket_id = _cell(cells, header, "id")
    filled = [cell for cell in cells if cell]
    if not _LOOKS_LIKE_AN_ID.fullmatch(ticket_id) and (len(filled) == 1 or len(cells) < header.width):
        raise Invalid(
            f"{place}: {filled[0][:60]!r} is not a ticket, since it has no issue key. Remove the row, "
            "or if it continues a description, put quotes around that."
        )
    components = _cells(cells, header, "components")
    # Jira gives each component a column, and its name may hold a comma. People list several in one cell.
    is_list = len(header.columns.get("components", [])) == 1 and not header.is_from_jira
    return {field: _cell(cells, header, field) for field in ("id", "summary", "type", "description")} | {
        "labels": names_of(",".join(_cells(cells, header, "labels")), place),
        "components": "".join(components) if is_list else components,
    }


def _cells(cells: list[str], header: _Header, field: str) -> list[str]:
    return [cells[index] for index in header.columns.get(field, []) if index < len(cells) and cells[index]]


def _cell(cells: list[str], header: _Header, field: str) -> str:
    return next(iter(_cells(cells, header, field)), "")
