"""Two messages are alike if they differ only in letter case and white space."""


def normalise(text: str) -> str:
    """The form that alike messages share."""
    return " ".join(text.casefold().split())
