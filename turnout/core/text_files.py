"""Reads the text files that people give to a command, as their editors and spreadsheets save them."""

import json
from itertools import islice
from pathlib import Path

from turnout.core.errors import Invalid, Malformed, TooLarge

MEGABYTE = 1_000_000


def read_text(file: Path, *, max_megabytes: int) -> str:
    return decoded(read_bytes(file, max_megabytes=max_megabytes), str(file))


def read_bytes(file: Path, *, max_megabytes: int) -> bytes:
    try:
        with file.open("rb") as stream:
            # In pieces, since read(limit) would reserve that much memory for the smallest file.
            content = b"".join(islice(iter(lambda: stream.read(MEGABYTE), b""), max_megabytes + 1))
    except OSError as error:
        raise Invalid(f"Cannot read {file}: {error.strerror}.") from error
    if len(content) > max_megabytes * MEGABYTE:
        raise TooLarge(f"{file} is larger than the limit of {max_megabytes} MB. Split it.")
    return content


def decoded(content: bytes, source: str) -> str:
    """From UTF-8, UTF-16 or UTF-32. `source` names the file in the error."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Malformed(
            f"{source}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, CSV UTF-8)."
        ) from error
