"""Adds a block's imports to a file, without importing any name twice."""

from typing import NamedTuple

from tree_sitter import Node

from turnout.code.languages import text_of, walk
from turnout.code.statements import DOCSTRING, PACKAGE, Statement


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def add_import(new: Statement, file: list[Statement], file_end: int) -> list[Splice]:
    present = [statement for statement in file if statement.is_import]
    wanted = _bindings(new.node)
    known = {binding for statement in present for binding in _bindings(statement.node)}
    missing = [binding for binding in wanted if binding not in known]
    if not missing:
        return []
    for old in present:
        if (group := old.node.named_children[0]).type == "import_spec_list":
            specs = "".join(f"\t{text_of(wanted[binding])}\n" for binding in missing)
            specs = specs if text_of(group).endswith("\n)") else f"\n{specs}"
            return [Splice(group.end_byte - 1, group.end_byte - 1, specs)]
    for old in present:
        if (own := set(_bindings(old.node))) and own | set(missing) == set(wanted):
            return [Splice(old.node.start_byte, old.node.end_byte, text_of(new.node))]

    text = _without(new.node, [node for binding, node in wanted.items() if binding in known])
    if present and new.node.type != "future_import_statement":
        first_code = next((s.start for s in file if s.parameters is not None or s.body), present[-1].end)
        if leading := [statement for statement in present if statement.start < first_code]:
            return [Splice(leading[-1].end, leading[-1].end, f"\n{text}")]
    if file and file[0].names in ((DOCSTRING,), (PACKAGE,)):
        return [Splice(file[0].end, file[0].end, f"\n\n{text}")]
    code = [
        statement
        for statement in file
        if statement.node.type not in ("hash_bang_line", "inner_attribute_item")
    ]
    place = code[0].top if code else file_end
    return [Splice(place, place, f"{text}\n")]


def _bindings(statement: Node) -> dict[tuple[str, str], Node]:
    """Each (module, name) that an import brings in."""
    field = statement.child_by_field_name
    module, nodes = field("module_name") or field("source"), statement.children_by_field_name("name")
    if argument := field("argument"):
        listed, name = argument.child_by_field_name("list"), argument.child_by_field_name("name")
        if listed or name:
            module = argument.child_by_field_name("path")
        nodes = listed.named_children if listed else [name or argument]
    elif not nodes:
        nodes = [
            node
            for node in walk(statement)
            if node.type in ("import_spec", "import_specifier", "namespace_import")
            or (node.type == "identifier" and node.parent and node.parent.type == "import_clause")
        ]
    origin = text_of(module).strip("'\"")
    return {
        (origin, " ".join(text_of(node).replace("'", '"').rstrip(";").split())): node
        for node in nodes or [statement]
    }


def _without(statement: Node, bindings: list[Node]) -> str:
    text = bytearray(statement.text or b"")
    for node in reversed(bindings):
        before, after = (
            text[: node.start_byte - statement.start_byte],
            text[node.end_byte - statement.start_byte :],
        )
        if after.lstrip().startswith(b","):
            text = before + after.lstrip()[1:].lstrip()
        else:
            text = before.rstrip().removesuffix(b",") + after
    return text.decode()
