"""Finds the JSON that a model was asked for in what it wrote."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from turnout.core.errors import Invalid
from turnout.llm.markup import answer_in

T = TypeVar("T", bound=BaseModel)

MAX_OBJECTS_IN_REPLY = 100
_OBJECT_START = re.compile(r"""\{\s*+["'}]""")


def parse_reply(text: str, schema: type[T]) -> T:
    """Find the JSON object in a reply. The message of `Invalid` is meant to be shown to the model."""
    text = answer_in(text)
    # Prose may quote other objects, but the answer tends to be the longest.
    found = sorted(_json_objects(text), key=lambda candidate: -candidate[0])
    problems = []
    for _, value in found:
        if isinstance(value, str):
            problems.append(value)
        elif value or not problems:
            try:
                # JSON can spell half an emoji, which nothing can store.
                return schema.model_validate(
                    json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
                )
            except ValidationError as error:
                faults = [f"{'.'.join(map(str, e['loc'])) or 'object'}: {e['msg']}" for e in error.errors()]
                problems.append(f"The JSON object does not fit the schema ({'; '.join(faults[:10])}).")
    problem = problems[0] if problems else "The reply holds no JSON object."
    fields = ", ".join(field.alias or name for name, field in schema.model_fields.items())
    raise Invalid(f"{problem} Reply with one JSON object, with the keys: {fields}.")


def _json_objects(text: str) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Each outermost object's length, with its value or with what is wrong with it."""
    decoder = json.JSONDecoder(strict=False)  # models put real line breaks in strings
    end = 0
    for _ in range(MAX_OBJECTS_IN_REPLY):
        if not (start := _OBJECT_START.search(text, end)):
            return
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            value, end = f"The JSON is not valid ({error}).", error.pos
        except (ValueError, RecursionError):
            value, end = "The JSON is nested too deeply or holds too long a number.", len(text)
        yield end - start.start(), value
