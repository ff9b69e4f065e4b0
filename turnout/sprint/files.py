"""What the readers of tickets, config and guidelines share. `place` and `source` begin their errors."""

import json
import re
from functools import lru_cache
from typing import Any

from turnout.core.errors import Invalid, Malformed
from turnout.core.loose_json import as_text
from turnout.core.storable import whole_json
from turnout.sprint.models import fold

_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}


def parse_json(text: str, source: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for name, value in pairs:
            if name in members and members[name] != value:
                raise Invalid(f"{source}: one object gives {name[:60]!r} twice. Keep one, or join them.")
            members[name] = value
        return members

    if not text.strip():
        raise Invalid(f"{source} is empty.")
    try:
        return json.loads(whole_json(text), strict=False, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise Malformed(
            f"{source}, line {error.lineno}, column {error.colno}: not valid JSON ({_cause(error)})."
        ) from error
    except (ValueError, RecursionError) as error:
        raise Malformed(f"{source}: the JSON nests too deeply or holds too long a number.") from error


def _cause(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if found == "`":
        return "remove the ``` lines around it"
    if found in ("/", "#"):
        return "JSON has no comments"
    if found in ("]", "}") and error.doc[: error.pos].rstrip().endswith(","):
        return "remove the comma before this bracket"
    if found and found in "'\u2018\u2019\u201c\u201d":
        return 'use straight double quotes: "'
    return error.msg.removesuffix(" at").removesuffix(" starting")


@lru_cache(maxsize=1024)
def field_name(name: str) -> str:
    """`Issue Type`, `issue_type` and `issueType` are one name."""
    return re.sub(r"[\W_]+", "", fold(name))


def members(value: Any, place: str) -> dict[str, Any]:
    """An object's members under their `field_name`, without the null ones."""
    if not isinstance(value, dict | None):
        raise Invalid(f"{place}: expected an object, found {kind(value)}.")
    return {field_name(name): member for name, member in (value or {}).items() if member is not None}


def name_of(value: Any, place: str) -> str:
    """Text, a whole number, null, or one of Jira's `{"name": ...}`."""
    if isinstance(value, dict) and "name" in value:
        value = value["name"]
    if type(value) not in (str, int, type(None)):
        raise Invalid(f"{place}: expected text, found {kind(value)}.")
    return as_text(value).strip()


def names_of(value: Any, place: str) -> list[str]:
    """A list, or names with commas between them. Blank ones are dropped."""
    if not isinstance(value, list | str | None):
        raise Invalid(f"{place}: expected a list, found {kind(value)}.")
    items = re.split("[,;\n]", value) if isinstance(value, str) else value or []
    return [name for item in items if (name := name_of(item, place))]


def kind(value: Any) -> str:
    return _KINDS.get(type(value), "a number")
