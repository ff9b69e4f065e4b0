"""Agents and recipes are picked by name, so no two may look alike, and none like Auto."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator

from turnout.core.fields import Name

AUTO = "auto"


def as_read(name: str) -> str:
    """Without what a reader would not notice: letter case, spacing, width and invisible characters."""
    visible = "".join(each for each in name if unicodedata.category(each) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def _can_be_picked(name: str) -> str:
    if not as_read(name):
        raise ValueError("cannot be empty")
    if as_read(name) == AUTO:
        raise ValueError("Auto means that the router picks, so no agent or recipe can have that name")
    return name


PickedName = Annotated[Name, AfterValidator(_can_be_picked)]
