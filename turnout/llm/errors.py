"""Errors that a caller can avoid by retrying with a smaller prompt, or without images."""

from turnout.core.errors import Refused


class ImagesRefused(Refused):
    """The server refused the images in the prompt."""


class PromptTooLong(Refused):
    """The server said so, or silently dropped the start of the prompt."""
