"""The one way from bytes to text, for files as people's editors and spreadsheets save them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from turnout.core.errors import Invalid, Malformed, TooLarge

MEGABYTE = 1_000_000

# Those in ordinary use. Among all that chardet knows, English with one "£" passes for DOS Greek.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "iso8859-2"),
)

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
    encoding = _encoding_of(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise Malformed(
            f"{source} is not text: it is binary or corrupt. Save it as UTF-8 (in a spreadsheet, CSV UTF-8)."
        ) from error
    if not encoding.lower().startswith(("utf", "ascii")):
        warn(f"{source} was read as {encoding}. If its letters look wrong, save it as UTF-8.")
    return text


def to_text(content: bytes) -> str:
    """For what cannot be refused, such as a log or a source file. A byte that fits nothing becomes U+FFFD."""
    return content.decode(_encoding_of(content), errors="replace")


def _encoding_of(content: bytes) -> str:
    # Nearly all is UTF-8, and chardet takes a millisecond a file: too long for a search of a repository.
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            content.decode()
            return "utf-8-sig"
    import chardet

    return (
        chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    )
