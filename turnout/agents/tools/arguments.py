"""Reads a call's arguments. The message of `Invalid` tells the model what to fix."""

import json
import re
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from turnout.agents.tools.action import Action
from turnout.agents.tools.tool import Tool
from turnout.core.errors import Invalid, Malformed
from turnout.core.fields import Input, describe_errors
from turnout.core.storable import whole_json

MAX_DEPTH = 32
_PATTERN = re.compile(r'"pattern": "|"patternProperties": ')


def parse(text: str) -> dict[str, Any]:
    try:
        value = from_json(whole_json(text).strip() or "{}", allow_inf_nan=False)
        json.dumps(value, allow_nan=False)  # 1e999 is read as infinity
    except (ValueError, TypeError) as error:
        raise Malformed(f"The arguments are not valid JSON ({error}).") from None
    if not isinstance(value, dict):
        raise Malformed("The arguments must be one JSON object.")
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        nested = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in nested for item in items if isinstance(item, dict | list)]
    if level:
        raise Malformed(f"The arguments are nested more than {MAX_DEPTH} deep.")
    return value


def for_action(action: Action, given: dict[str, Any]) -> Input:
    try:
        return action.arguments.model_validate(given)
    except ValidationError as error:
        raise _wrong(action, describe_errors(error.errors())) from None


def check_against_schema(tool: Tool, given: dict[str, Any]) -> None:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # An untrusted regular expression can block a worker for hours, so the tool's server applies it.
    if _PATTERN.search(json.dumps(tool.parameters)):
        return
    faults = []
    # The schema is untrusted. If it is broken, the tool's server validates the arguments.
    with suppress(Exception):
        dialect = validators.validator_for(tool.parameters, Draft202012Validator)
        # Given no registry, the library would fetch whatever address a $ref names.
        errors = dialect(tool.parameters, registry=Registry()).iter_errors(given)
        faults = [f"{error.json_path}: {error.message[:200]}" for error in errors]
    if faults:
        raise _wrong(tool, "; ".join(faults[:10]))


def in_words(arguments: dict[str, Any], *, each: int) -> str:
    shown = ((name, json.dumps(value, ensure_ascii=False)) for name, value in arguments.items())
    return ", ".join(f"{name} {value[:each]}{'…' if value[each:] else ''}" for name, value in shown)


def _wrong(tool: Tool, faults: str) -> Invalid:
    return Invalid(f"Wrong arguments for {tool.spec.signature}: {faults}")
