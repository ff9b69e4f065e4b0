"""Replaces text in a file, and leaves its other bytes as they are."""

import codecs
import re
from difflib import get_close_matches
from pathlib import Path

from turnout.code.files import MAX_FILE_BYTES
from turnout.core.errors import Invalid, TooLarge
from turnout.core.text_files import text_and_encoding, to_text

_SHOWN_LINES = 12


def is_binary(content: bytes) -> bool:
    return "\0" in to_text(content)


def read_file(root: Path, path: str) -> bytes:
    file = root / path
    if not file.is_file():
        raise Invalid(f"{path} is not a file of the repository. Give its path from the root.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise TooLarge(f"{path} is over 1 MB.")
    if is_binary(content := file.read_bytes()):
        raise Invalid(f"{path} is a binary file.")
    return content


def replace_once(path: str, content: bytes, old: str, new: str) -> bytes:
    text, encoding = text_and_encoding(content, errors="surrogateescape")
    encoding = encoding if encoding and encoding != "ascii" else "utf-8"
    start, end = _only_place(path, text, old)
    line_end = text.find("\n", start)
    if text[: line_end + 1].endswith("\r\n") if line_end >= 0 else "\r\n" in text:
        new = re.sub(r"\r?\n", "\r\n", new)
    # Spliced in, since some encodings have two spellings of one letter and would change the rest.
    encode = codecs.getincrementalencoder(encoding)("surrogateescape").encode
    try:
        kept, replaced = len(encode(text[:start])), len(encode(text[start:end]))
        edited = content[:kept] + encode(new) + content[kept + replaced :]
    except UnicodeEncodeError as error:
        raise Invalid(
            f"{path} is in {encoding}, and cannot hold {error.object[error.start]!r}. "
            "Write that as an escape sequence."
        ) from None
    if edited.decode(encoding, "surrogateescape") != text[:start] + new + text[end:]:
        raise Invalid(f"This edit would damage the rest of {path}, which is in {encoding}.")
    return edited


def _only_place(path: str, text: str, old: str) -> tuple[int, int]:
    # Whoever quotes a file sees neither its carriage returns nor the spaces that end its lines.
    lines = [re.escape(line.rstrip()) for line in old.split("\n")[:-1]]
    loose = r"[ \t]*\r?\n".join([*lines, re.escape(old.rpartition("\n")[2])]).removeprefix(r"[ \t]*")
    for pattern in (r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old))), loose):
        search = re.compile(pattern).search
        if first := search(text):
            if second := search(text, first.start() + (2 if first[0].startswith("\r\n") else 1)):
                one, other = (text.count("\n", 0, each.start()) + 1 for each in (first, second))
                raise Invalid(
                    f"`old` occurs more than once in {path}, first at lines {one} and {other}. "
                    "Quote more of the text around it."
                )
            return first.span()
    raise Invalid(f"`old` is not in {path}. Copy it exactly.{_nearest(text, old)}")


def _nearest(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip().split("\n")
    starts = [line.strip()[:200] for line in lines]
    if not (guess := get_close_matches(wanted[0].strip()[:200], set(starts), n=1)):
        return ""
    row = starts.index(guess[0])
    shown = [line.rstrip()[:200] for line in lines[row : row + min(len(wanted) + 1, _SHOWN_LINES)]]
    return f" The nearest lines start at line {row + 1}:\n" + "\n".join(shown)
