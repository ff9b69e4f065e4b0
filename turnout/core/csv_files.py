"""The one reader of tables: CSV and its kin, as programs export them and spreadsheets save them again."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from turnout.core.errors import Invalid, Malformed

Columns = TypeVar("Columns")

_SEPARATORS = ",;\t|"
_SEARCHED_LINES, _SEARCHED_CHARS = 100, 1_000_000  # for the header
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FENCE = ["```"]  # ends a table that was copied from a chat


@dataclass(frozen=True, slots=True)
class Row(Generic[Columns]):
    line: int
    cells: list[str]
    width: int  # of its header; it has no more filled cells than that, but may have fewer
    columns: Columns


def read_rows(
    text: str, source: str, columns_of: Callable[[list[str]], Columns | None], *, wanted: str
) -> Iterator[Row[Columns]]:
    """The filled rows below the header. A title may come first, and another header later, as in joined files.

    `columns_of` says where a header has the caller's fields, and gives None for any other row.
    `wanted` ends the sentence that says that no header was found.
    """
    csv.field_size_limit(2**31 - 1)  # the file's size is the limit
    if (found := _find_header(text, columns_of)) is None:
        raise Invalid(f"{source} has no header row {wanted}")
    separator, above, columns = found
    reader = csv.reader(
        islice(_lines(text), above, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    width, end = 0, above
    try:
        for cells in reader:
            line, end = end + 1, above + reader.line_num
            if not "".join(cells).strip() or cells == _FENCE:
                continue
            if (header := columns_of(cells)) is not None:
                columns, width = header, len(cells)
            elif "".join(cells[width:]).strip():
                raise Malformed(
                    f"{source}, line {line}: the row has {len(cells)} cells and the header {width}. "
                    f"Put quotes around text that holds {separator!r}."
                )
            else:
                yield Row(line, cells, width, columns)
    except csv.Error as error:
        raise Malformed(
            f"{source}, line {end + 1}: a quoted cell in this row does not end as it should ({error}). "
            'Close the quote, and write a quote inside a cell as "".'
        ) from error


def _find_header(
    text: str, columns_of: Callable[[list[str]], Columns | None]
) -> tuple[str, int, Columns] | None:
    """The separator, how many lines come above the header, and its columns."""
    lines = list(islice(_lines(text[:_SEARCHED_CHARS]), _SEARCHED_LINES))
    for above in range(len(lines)):
        for separator in _SEPARATORS:
            # From each line afresh, so that a stray quote in a title cannot swallow the header.
            cells = next(csv.reader(lines[above:], delimiter=separator, skipinitialspace=True), [])
            if (columns := columns_of(cells)) is not None:
                return separator, above, columns
    return None


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))
