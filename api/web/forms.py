"""A form's fields, read off the schema that the API checks, so that a new field appears by itself."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from api.web.filters import label
from api.web.labels import LABELS
from turnout.core.schemas import Untitled

LONG_TEXT = 1000
LONGEST_NAME = 200  # a list of anything longer holds sentences or commands, whose commas are their own

Choices = Mapping[Any, str]


@dataclass
class Control:
    """`kind` tells the template what to draw, and static/fields.js what JSON to make of it."""

    name: str
    label: str
    kind: str
    help: str
    required: bool
    nullable: bool
    value: Any
    default: Any = None
    stored: list[str] = field(default_factory=list)  # the secrets that it holds and does not show
    choices: Choices = field(default_factory=dict)
    parts: list["Control"] = field(default_factory=list)  # of a group, or of a new row
    rows: list[list["Control"]] = field(default_factory=list)


def controls(
    shape: type[BaseModel],
    values: Mapping[str, Any] | None = None,
    /,
    *,
    without: Collection[str] = (),
    stored: Collection[str] = (),
    **choices: Choices,
) -> list[Control]:
    """With `values`, the form changes what exists. `choices` are offered for the fields that they name.

    `stored` names the secrets that exist, as in "token" or "headers.X-Key". They can be replaced or removed.
    """
    schema = shape.model_json_schema(schema_generator=Untitled)

    def resolved(part: dict[str, Any]) -> dict[str, Any]:
        part = part.get("anyOf", [{}])[0] | part
        return dict(schema["$defs"][part["$ref"].rpartition("/")[2]] | part if "$ref" in part else part)

    def of(parent: dict[str, Any], known: Mapping[str, Any]) -> list[Control]:
        labels = {
            name: declared.get("title")
            or LABELS.get(name)
            or label(name.removesuffix("_id") if name in choices else name)
            for name, declared in parent["properties"].items()
            if name not in without
        }
        return [one(name, parent, known, labels) for name in labels]

    def one(name: str, parent: dict[str, Any], known: Mapping[str, Any], labels: dict[str, str]) -> Control:
        declared = parent["properties"][name]
        part = resolved(declared)
        item = resolved(part.get("items", {}))
        nullable = {"type": "null"} in declared.get("anyOf", ())
        control = Control(
            name=name,
            label=labels[name],
            kind=_kind(name, part, item, nullable=nullable),
            help=_in_words(declared.get("description", ""), labels),
            required=name in parent.get("required", ()),
            nullable=nullable,
            value=known.get(name, part.get("default")),
            default=part.get("default"),
            stored=[each.rpartition(".")[2] for each in stored if each.partition(".")[0] == name],
            choices=choices.get(name) or {each: label(each) for each in (item or part).get("enum", ())},
        )
        if name in choices:
            control.kind = "ticks" if part.get("type") == "array" else "id"
        elif control.kind == "group":
            control.parts = of(part, control.value or {})
        elif control.kind == "rows":
            control.parts = of(item, {})
            control.rows = [of(item, each) for each in control.value or [{}] * part.get("minItems", 0)]
        elif control.kind.startswith("secret"):
            control.required, control.value = control.required and values is None, None
        elif control.kind in ("text", "prose", "integer", "number") and values is not None:
            # Emptied, it would be left out of the change, and "Saved" with its old value.
            control.required |= not nullable and control.default not in (None, "")
        return control

    return of(schema, values or {})


def _in_words(description: str, labels: Mapping[str, str]) -> str:
    """With the labels of the fields that it names."""
    return re.sub(
        r"`(\w+)`|\b([a-z]+_\w+)",
        lambda found: f"“{labels[name]}”" if (name := found[1] or found[2]) in labels else name,
        description,
    ).replace("`", "")


def _kind(name: str, part: dict[str, Any], item: dict[str, Any], *, nullable: bool) -> str:
    match part:
        case {"const": _}:
            return "fixed"
        case {"enum": _}:
            return "choice"
        case {"type": "boolean"} if nullable:
            return "maybe"
        case {"type": "boolean" | "integer" | "number" as kind}:
            return str(kind)
        case {"type": "array", "writeOnly": True}:
            return "secret_lines"
        case {"type": "array"} if "properties" in item:
            return "rows"
        case {"type": "array"} if "enum" in item:
            return "ticks"
        case {"type": "array"}:
            return "names" if item.get("maxLength", LONG_TEXT) <= LONGEST_NAME else "lines"
        case {"type": "object", "writeOnly": True}:
            return "secret_pairs"
        case {"type": "object"}:
            return "group" if "properties" in part else "pairs"
        case {"writeOnly": True}:
            return "secret_text" if name.endswith(("private_key", "signing_key")) else "secret"  # has lines
        case {"maxLength": int(most)} if most > LONG_TEXT and not {"format", "pattern"} & part.keys():
            return "prose"
    return "text"
