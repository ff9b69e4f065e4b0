"""Which changes to the HTTP API, the commands and the settings would break a program written before them."""

import math
from dataclasses import dataclass, field
from enum import EnumType
from typing import Literal, get_args, get_origin

import typer

from cli.main import application
from tests.settings import VARIABLES

CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems")


@dataclass
class Place:
    """A route, command, option or field."""

    parent: str | None
    is_input: bool
    is_required: bool = False
    kinds: set = field(default_factory=set)
    rules: dict = field(default_factory=dict)


def commands():
    """Each command's options and arguments as a JSON schema, so that one comparison serves for all."""

    def walk(command, name):
        options, required = {}, []
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            names = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts
            kind = _kind(each.type_descriptor.annotation)
            options |= dict.fromkeys([*names, *each.secondary_opts], kind)
            required += names[:1] * each.required
        yield name, {"properties": options, "required": required}
        for word, child in getattr(command, "commands", {}).items():
            yield from walk(child, f"{name} {word}")

    settings = {"properties": {name: {} for name in VARIABLES}}
    return dict(walk(typer.main.get_command(application([])), "turnout")) | {"settings": settings}


def _kind(annotation):
    if isinstance(annotation, EnumType):
        return {"enum": [each.value for each in annotation]}
    if get_origin(annotation) is Literal:
        return {"enum": list(get_args(annotation))}
    return {"type": annotation.__name__}


def places(openapi, commands):
    found = {}

    def add(name, schema, parent, *, is_input, is_required=False, within=()):
        place = found.setdefault(name, Place(parent, is_input, is_required))
        if reference := schema.get("$ref"):
            if reference in within:
                return
            schema, within = openapi["components"]["schemas"][reference.split("/")[-1]], (*within, reference)
        same = {"is_input": is_input, "within": within}
        for variant in schema.get("anyOf", ()):
            add(name, variant, parent, **same)
        for variant in schema.get("oneOf", ()):
            add(f"{name} as {variant['$ref'].split('/')[-1]}", variant, name, **same)
        place.kinds |= {schema["type"]} if "type" in schema else set()
        place.rules |= {key: schema[key] for key in (*CEILINGS, *FLOORS, "enum", "pattern") if key in schema}
        for key, child in schema.get("properties", {}).items():
            add(f"{name} {key}", child, name, is_required=key in schema.get("required", ()), **same)
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                add(f"{name} []", schema[key], name, **same)

    for name, schema in commands.items():
        add(name, schema, None, is_input=True)
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            add(route, {}, None, is_input=True)
            for each in operation.get("parameters", ()):
                name = f"{route} {each['in']} {each['name']}"
                add(name, each["schema"], route, is_input=True, is_required=each["required"])
            body = operation.get("requestBody", {})
            for media, each in body.get("content", {}).items():
                required = body.get("required", False)
                add(f"{route} {media}", each["schema"], route, is_input=True, is_required=required)
            for status, reply in operation["responses"].items():
                if status.startswith("2"):
                    add(f"{route} {status}", {}, route, is_input=False)
                    for media, each in reply.get("content", {}).items():
                        add(f"{route} {status} {media}", each.get("schema", {}), route, is_input=False)
    return found


def breaks(before, after):
    for name, old in before.items():
        if name not in after:
            if old.parent is None or old.parent in after:
                yield f"{name} is gone"
        elif old.is_input and _accepts_less(old, after[name]):
            yield f"{name} accepts less"
        elif not old.is_input and _promises_less(old, after[name]):
            yield f"{name} promises less"
    for name, new in after.items():
        if name not in before and new.parent in before and new.is_input and new.is_required:
            yield f"{name} is new and required"


def _accepts_less(old, new):
    was, now = old.rules, new.rules
    return (
        new.is_required > old.is_required
        or (new.kinds and not old.kinds <= new.kinds)
        or any(now.get(key, math.inf) < was.get(key, math.inf) for key in CEILINGS)
        or any(now.get(key, -math.inf) > was.get(key, -math.inf) for key in FLOORS)
        or ("enum" in now and not ("enum" in was and set(was["enum"]) <= set(now["enum"])))
        or now.get("pattern") not in (None, was.get("pattern"))
    )


def _promises_less(old, new):
    return new.is_required < old.is_required or (old.kinds and not new.kinds <= old.kinds)
