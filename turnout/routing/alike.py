"""Two messages are alike if they differ only in letter case and white space."""

import hashlib

_LONGEST_MESSAGE = 32_000  # a ticket may be far longer, and to normalise it all would hold the event loop


def normalise(text: str) -> str:
    """The form that alike messages share."""
    return " ".join(text.casefold().split())


def digest(text: str, source: str = "") -> str:
    alike = normalise(text[:_LONGEST_MESSAGE]) + text[_LONGEST_MESSAGE:]
    return hashlib.sha256((alike + source).encode(errors="replace")).hexdigest()
