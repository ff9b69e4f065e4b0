"""Jira's CSV export, as Jira writes it and as spreadsheets save it again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from turnout.core.csv_files import Row, read_rows
from turnout.core.errors import Invalid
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

_LOOKS_LIKE_AN_ID = re.compile(r"[^\s\d]*+\d\S*+")


@dataclass
class _Header:
    columns: dict[str, list[int]]
    is_from_jira: bool


def records(text: str, source: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each ticket's place and fields."""
    wanted = (
        "with an Issue key column and one of Summary, Issue Type, Labels, Components or Description. "
        "If Jira wrote the header in another language, rename those columns."
    )
    above: _Header | None = None

    def header_of(cells: list[str]) -> _Header | None:
        is_ticket = above and _LOOKS_LIKE_AN_ID.fullmatch(_cell(cells, above, "id").strip())
        return None if is_ticket else _header(cells)

    for row in read_rows(text, source, header_of, wanted=wanted):
        above = row.columns
        yield f"line {row.line}", _record(row, f"{source}, line {row.line}")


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
    return _Header(columns, is_from_jira="issueid" in names)


def _record(row: Row[_Header], place: str) -> dict[str, Any]:
    cells, header = [cell.strip() for cell in row.cells], row.columns
    ticket_id = _cell(cells, header, "id")
    filled = [cell for cell in cells if cell]
    if not _LOOKS_LIKE_AN_ID.fullmatch(ticket_id) and (len(filled) == 1 or len(cells) < row.width):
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
