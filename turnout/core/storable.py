import json
import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_HALF = re.compile(
    r"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]\w\w\\u[dD])[c-fC-F]\w\w)", re.ASCII
)


def storable(text: str) -> str:
    """JSON can hold NUL, which PostgreSQL refuses, and an unpaired surrogate, which UTF-8 refuses."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def whole_json(text: str) -> str:
    """JSON with each escaped half of an emoji replaced. Its length stays the same."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    # An escaped backslash is put aside, so that each one left starts an escape.
    mended, count = _HALF.subn(r"\\ufffd", text.replace("\\\\", "\0\0"))
    return mended.replace("\0\0", "\\\\") if count else text


def stored_json(value: object) -> str:
    """With half an emoji replaced. Letters are not escaped, which would make them slow to read back."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def whole_json_bytes(content: bytes) -> bytes:
    return whole_json(content.decode("latin-1")).encode("latin-1")
