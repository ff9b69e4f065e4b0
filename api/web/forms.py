"""A form's fields, read off the schema that the API checks, so that a new field appears by itself."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from api.web.filters import label

LONG_TEXT = 1000

Choices = Mapping[Any, str]


@dataclass
class Control:
    """`kind` tells the template what to draw, and static/forms.js what JSON to make of it."""

    name: str
    label: str
    kind: str
    help: str
    required: bool
    nullable: bool
    value: Any
    choices: Choices = field(default_factory=dict)
    parts: list["Control"] = field(default_factory=list)  # of a group, or of a new row
    rows: list[list["Control"]] = field(default_factory=list)


def controls(
    shape: type[BaseModel],
    values: Mapping[str, Any] | None = None,
    /,
    *,
    without: Collection[str] = (),
    **choices: Choices,
) -> list[Control]:
    """With `values`, the form changes what exists. `choices` are offered for the fields that they name."""
    schema = shape.model_json_schema()

    def resolved(part: dict[str, Any]) -> dict[str, Any]:
        part = part.get("anyOf", [{}])[0] | part
        return dict(schema["$defs"][part["$ref"].rpartition("/")[2]] | part if "$ref" in part else part)

    def of(parent: dict[str, Any], known: Mapping[str, Any]) -> list[Control]:
        made = []
        for name, declared in parent["properties"].items():
            if name in without:
                continue
            part = resolved(declared)
            kind = _kind(name, part, resolved(part.get("items", {})))
            control = Control(
                name=name,
                label=label(name.removesuffix("_id") if name in choices else name),
                kind=kind,
                help=declared.get("description", "").replace("`", ""),
                required=name in parent.get("required", ()) and not (values and kind == "secret"),
                nullable={"type": "null"} in declared.get("anyOf", ()),
                value=known.get(name, part.get("default")),
                choices=choices.get(name) or {each: label(each) for each in part.get("enum", ())},
            )
            if name in choices:
                control.kind = "ticks" if kind == "lines" else "id"
            elif kind == "group":
                control.parts = of(part, control.value or {})
            elif kind == "rows":
                row = resolved(part["items"])
                control.parts = of(row, {})
                control.rows = [of(row, each) for each in control.value or [{}] * part.get("minItems", 0)]
            made.append(control)
        return made

    return of(schema, values or {})


def _kind(name: str, part: dict[str, Any], item: dict[str, Any]) -> str:
    match part:
        case {"const": _}:
            return "fixed"
        case {"enum": _}:
            return "choice"
        case {"type": "boolean" | "integer" | "number" as kind}:
            return str(kind)
        case {"type": "array"}:
            return "rows" if "properties" in item else "lines"
        case {"type": "object"}:
            return "group" if "properties" in part else "pairs"
        case {"format": "password"}:
            return "secret_text" if name == "private_key" else "secret"  # a .pem file has line breaks
        case {"maxLength": int(most)} if most > LONG_TEXT and not {"format", "pattern"} & part.keys():
            return "prose"
    return "text"
