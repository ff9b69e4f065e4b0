"""A file or class body as a list of named statements, in the same terms for every language."""

import re
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from turnout.code.languages import text_of, walk
from turnout.code.outline import type_name

DOCSTRING = "the docstring"
PACKAGE = "the package"

_MARKS = frozenset({"decorator", "attribute_item", "annotation", "marker_annotation"})
_IMPORTS = frozenset(
    {"import_statement", "import_from_statement", "future_import_statement", "import_declaration"}
    | {"use_declaration", "extern_crate_declaration"}
)
_WITH_MEMBERS = frozenset(
    {
        "class_definition",
        "class_declaration",
        "abstract_class_declaration",
        "impl_item",
        "trait_item",
        "mod_item",
    }
)
_DECLARATORS = frozenset({"variable_declarator", "type_spec", "type_alias", "const_spec", "var_spec"})
_ELISION = re.compile(
    r"\s*+(#|//|/\*)\s*+\(?(\.\.\.|…|(the )?(rest of|remaining|other|existing|previous)\b"
    r".{0,60}(unchanged|the same|as before|omitted|here\b|\.\.\.)"
    r"|rest of (the )?(code|function|method|class|file))",
    re.IGNORECASE,
)


def is_elision(line: str) -> bool:
    """A comment that stands for code left out: `# ... rest unchanged`."""
    return bool(_ELISION.match(line))


@dataclass(frozen=True)
class Statement:
    node: Node
    comments: tuple[Node, ...]  # directly above it
    start: int  # of its decorators, annotations or attributes, if it has any
    end: int  # with a comment on its last line

    @cached_property
    def core(self) -> Node:
        """The declaration inside any decorators or `export`."""
        inner = self.node.child_by_field_name("definition") or self.node.child_by_field_name("declaration")
        if self.node.type == "expression_statement":
            inner = self.node.named_child(0)
        return inner or self.node

    @cached_property
    def code_start(self) -> int:
        pending = [self.node]
        while pending:
            node = pending.pop()
            if not node.children:
                return node.start_byte
            pending += [n for n in reversed(node.children) if n.type not in _MARKS and not _is_comment(n)]
        return self.node.start_byte

    @property
    def top(self) -> int:
        return self.comments[0].start_byte if self.comments else self.start

    @property
    def is_import(self) -> bool:
        return self.node.type in _IMPORTS

    @property
    def is_placeholder(self) -> bool:
        return text_of(self.node) in ("...", "pass", ";")

    @property
    def body(self) -> Node | None:
        """Where its members are, if it is a class or the like."""
        return self.core.child_by_field_name("body") if self.core.type in _WITH_MEMBERS else None

    @cached_property
    def parameters(self) -> list[str] | None:
        """The words of its parameter list, if it is a function."""
        node: Node | None = self.core
        if self.core.type in ("lexical_declaration", "variable_declaration"):
            node = self.core.named_children[0]
        if node and (value := node.child_by_field_name("value") or node.child_by_field_name("right")):
            node = value
        found = node and (node.child_by_field_name("parameters") or node.child_by_field_name("parameter"))
        return re.findall(r"\w+", text_of(found)) if found else None

    @cached_property
    def names(self) -> tuple[str, ...]:
        node, field = self.core, self.core.child_by_field_name
        if self.is_import:
            return ()
        if node.type in ("package_clause", "package_declaration"):
            return (PACKAGE,)
        if node.type == "string" and not self.node.prev_named_sibling:
            return (DOCSTRING,)
        if node.type == "impl_item":
            trait = f"{text_of(field('trait'))} for " if field("trait") else ""
            return (f"impl {trait}{type_name(field('type'))}",)
        if node.type in ("assignment", "assignment_expression"):
            return (text_of(field("left")),)
        if node.type == "call_expression" and re.match(r"(test|it|describe)\b", text_of(field("function"))):
            arguments = field("arguments")
            title = text_of(arguments.named_children[0]) if arguments and arguments.named_children else ""
            return (f"the test {title[1:-1]}",)
        if node.type == "export_statement" and field("value"):
            return ("the default export",)
        if name := field("name") or field("property") or field("key"):
            return (self._qualifier() + text_of(name),)
        lists = [node, *(child for child in node.named_children if child.type == "var_spec_list")]
        declarators = [child for part in lists for child in part.named_children if child.type in _DECLARATORS]
        return tuple(text_of(name) for each in declarators for name in each.children_by_field_name("name"))

    def _qualifier(self) -> str:
        """Tells a Go method from another type's, and a setter from its getter."""
        if receiver := self.core.child_by_field_name("receiver"):
            return f"{type_name(receiver)}."
        marks = [text_of(child) for child in self.node.children if child.type in ("decorator", "set")]
        roles = [mark.rpartition(".")[2] for mark in marks]
        return next((f"{role} " for role in roles if role in ("set", "setter", "deleter")), "")


def statements(container: Node) -> list[Statement]:
    found: list[Statement] = []
    above: list[Node] = []
    children = container.named_children
    if container.type == "block" and container.parent:  # Python puts a body's first comments outside it
        children = [child for child in container.parent.named_children if _is_comment(child)] + children
    for node in children:
        if above and _is_comment(above[-1]) and node.start_point[0] > _last_row(above[-1]) + 1:
            above = [] if all(map(_is_comment, above)) else above
        if _is_comment(node) and found and not above and node.start_point[0] == _last_row(found[-1].node):
            last = found.pop()
            found.append(Statement(last.node, last.comments, last.start, node.end_byte))
        elif _is_comment(node) or node.type in _MARKS:
            above += [] if is_elision(text_of(node)) or text_of(node).startswith("#!") else [node]
        else:
            start = next((mark for mark in above if mark.type in _MARKS), node).start_byte
            comments = tuple(comment for comment in above if comment.start_byte < start)
            found.append(Statement(node, comments, start, node.end_byte))
            above = []
    return found


def tokens(node: Node) -> list[str]:
    return [text_of(leaf) for leaf in walk(node) if leaf.type == "string" or not leaf.children]


def _is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def _last_row(node: Node) -> int:
    row, column = node.end_point
    return row if column else row - 1
