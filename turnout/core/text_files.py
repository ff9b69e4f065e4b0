"""Decodes bytes to text, for files as people's editors and spreadsheets save them."""

import io
import logging
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from turnout.core.errors import Invalid, Malformed, TooLarge

MEGABYTE = 1_000_000

# Those in ordinary use. Among all that chardet knows, English with one "£" passes for DOS Greek.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (850, 852, 866, 874, 932, 949, *range(1250, 1259))),
    *(f"iso8859-{part}" for part in (1, 2, 5, 7, 9, 15)),
    *("gb18030", "big5hkscs", "euc_jis_2004", "iso2022_jp_2", "koi8-r", "koi8-u", "mac-roman"),
)
_COLOURS = r"\x1b\[[\d;]*m"  # a terminal's, which are no part of the text
_LOG_PIECES = 200

log = logging.getLogger(__name__)  # reaches standard error even in a command that sets up no logs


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


def decoded(content: bytes, source: str, *, warn: Callable[[str], object] = log.warning) -> str:
    """`source` names the file in the error, and in the warning that its encoding had to be guessed."""
    text, encoding = text_and_encoding(_without_colours(content))
    if "\0" in text or (not encoding and "\ufffd" in text):
        cause = "it holds NUL bytes, so it is" if "\0" in text else "it is"
        raise Malformed(
            f"{source} is not text: {cause} binary or corrupt. "
            "Save it as UTF-8 (in a spreadsheet, CSV UTF-8)."
        )
    if encoding and not encoding.lower().startswith("utf") and not text.isascii():
        warn(f"{source} was read as {encoding}. If its letters look wrong, save it as UTF-8.")
    return re.sub(_COLOURS, "", text)


def to_text(content: bytes) -> str:
    """For what cannot be refused, such as a source file. A byte that fits nothing becomes U+FFFD."""
    return text_and_encoding(content)[0]


def log_to_text(content: bytes) -> str:
    """A few lines at a time, since the programs that write to one log need not agree on an encoding."""
    lines, size = io.BytesIO(_without_colours(content)), len(content) // _LOG_PIECES + 1
    return "".join(to_text(b"".join(piece)) for piece in iter(lambda: lines.readlines(size), []))


def _without_colours(content: bytes) -> bytes:
    """They mislead chardet. In UTF-16 the same bytes are parts of letters."""
    return (
        content
        if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        else re.sub(_COLOURS.encode(), b"", content)
    )


def text_and_encoding(content: bytes, *, errors: str = "replace") -> tuple[str, str | None]:
    """The encoding is None for what looks binary, as does plain text with a few control characters."""
    import chardet  # slow to import, and few commands need it

    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, prefer_superset=False
    )["encoding"]
    return content.decode(encoding or "utf-8", errors), encoding
