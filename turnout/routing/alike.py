"""Two messages are alike if they differ only in letter case and white space."""

import hashlib


def normalise(text: str) -> str:
    """The form that alike messages share."""
    return " ".join(text.casefold().split())


def digest(text: str, source: str = "") -> str:
    return hashlib.sha256((normalise(text) + source).encode(errors="replace")).hexdigest()
