import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """JSON can spell NUL and half an emoji. PostgreSQL refuses the one, and UTF-8 the other."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)
