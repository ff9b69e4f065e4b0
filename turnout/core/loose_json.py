"""Webhook bodies as JSON that is safe to store, and reading JSON of unknown shape."""

import json
import math
from typing import Any

from turnout.core.errors import Malformed, TooLarge
from turnout.core.storable import storable

MAX_VALUES = 50_000


def parse_json(body: bytes, *, max_depth: int) -> dict[str, Any]:
    """`max_depth` counts objects and lists, the outermost object being 1."""
    # Counting commas and brackets is quick. Each value costs microseconds that other requests wait for.
    if body.count(b",") > MAX_VALUES:
        raise TooLarge(f"The body holds more than {MAX_VALUES:,} values.")
    if body.count(b"[") + body.count(b"{") > MAX_VALUES:
        raise TooLarge(
            f"The body holds more than {MAX_VALUES:,} values, or is nested more than {max_depth} levels deep."
        )
    try:
        payload = _checked(json.loads(body.decode("utf-8-sig")), max_depth)
    except RecursionError:
        raise TooLarge(f"The body is nested more than {max_depth} levels deep.") from None
    except UnicodeDecodeError as error:
        raise Malformed(f"The body is not UTF-8: see byte {error.start}.") from None
    except json.JSONDecodeError as error:
        raise Malformed(f"The body is not valid JSON: {error}.") from None
    except ValueError:
        raise Malformed("The body holds a number with too many digits.") from None
    if not isinstance(payload, dict):
        raise Malformed("The body must be a JSON object.")
    return payload


def _checked(value: Any, levels_left: int) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise Malformed("The body holds NaN or an infinite number, which JSON does not allow.")
    if not isinstance(value, dict | list):
        return value
    if levels_left == 0:
        raise RecursionError  # as the parser does when the nesting is past even its limit
    if isinstance(value, list):
        return [_checked(item, levels_left - 1) for item in value]
    return {storable(key): _checked(item, levels_left - 1) for key, item in value.items()}


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """A string or a whole number as text, since senders differ on which an id is. Anything else is empty."""
    return storable(str(value)) if type(value) in (str, int) else ""


def as_name(value: Any) -> str | None:
    """An id or a name: one line, of at most 255 characters."""
    return " ".join(as_text(value)[:255].split()) or None
