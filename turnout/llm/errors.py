"""Refusals that a caller can mend by asking again with less."""

from turnout.core.errors import Refused


class ImagesRefused(Refused):
    """The server refused the images in the prompt."""


class PromptTooLong(Refused):
    """The server said so, or dropped the start of the prompt without a word."""
