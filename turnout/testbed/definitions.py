"""What the syntax of a file says: which tests it defines, and what is only a comment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from turnout.code.languages import JAVASCRIPT, PYTHON, akin, grammar_of, text_of, walk

MAX_TRIMMED = 0.1

_MODIFIERS = "only|skip|todo|each|for|serial|concurrent|sequential|failing|fails|cb|skipIf|runIf|test"
_TEST_CALL = re.compile(rf"(test|it|specify|tape|(t|tap)\.test)(\s*\.({_MODIFIERS}))*($|[(`<])")
_PLACEHOLDER = re.compile(r"\$\{.*?\}|\$[\w.]+|%.|\\.|#")


@dataclass(frozen=True)
class Definition:
    """A test in Python or JavaScript. One inside another is part of that one."""

    title: str  # as much of its name as the source spells out
    code: tuple[str, ...]  # with the classes or suites around it, and without comments or layout
    switch: int  # where `off` is put to keep it from running
    off: bytes

    def is_called(self, name: str) -> bool:
        """Whether a runner's name for a test may mean this one."""
        return bool(self.title and re.search(rf"(?<!\w){re.escape(self.title)}(?!\w)", name))

    def only_trims(self, old: "Definition") -> bool:
        """Whether it is the old test, with its checks, but for a few lines gone from a long sample text."""
        return len(self.code) == len(old.code) and all(map(_is_trimmed, self.code, old.code))


def _is_trimmed(new: str, old: str) -> bool:
    kept, lines = new.split("\n"), old.split("\n")
    remaining = iter(lines)
    return len(kept) >= len(lines) * (1 - MAX_TRIMMED) and all(line in remaining for line in kept)


def tests_in(path: str, source: bytes) -> list[Definition]:
    grammar = grammar_of(path)
    if not grammar or not (grammar is PYTHON or akin(grammar, JAVASCRIPT)):
        return []
    found = []
    pending: list[tuple[Node, tuple[str, ...]]] = [(grammar.parse(source), ())]
    while pending:
        node, scope = pending.pop()
        if test := (_python_test if grammar is PYTHON else _script_test)(node, scope):
            found.append(test)
        elif node.type != "function_definition":
            inner = (*scope, name) if (name := _scope_name(node)) else scope
            pending.extend((child, inner) for child in reversed(node.named_children))
    return found


def switched_off(source: bytes, tests: list[Definition]) -> bytes:
    """The file with these tests left unregistered. Every line keeps its number, and every import its use."""
    for test in sorted(tests, key=lambda test: -test.switch):
        source = source[: test.switch] + test.off + source[test.switch :]
    return source


def without_comments(path: str, source: bytes) -> list[str]:
    """Its lines, with comments and docstrings taken out."""
    kept, position = [], 0
    for node in walk(grammar.parse(source)) if (grammar := grammar_of(path)) else ():
        if node.start_byte >= position and _is_comment(node):
            kept += [source[position : node.start_byte], b"\n" * text_of(node).count("\n")]
            position = node.end_byte
    return b"".join([*kept, source[position:]]).decode(errors="replace").split("\n")


def _is_comment(node: Node) -> bool:
    if node.type.endswith("comment"):
        return not text_of(node).startswith(("//go:", "// +build"))
    is_docstring = node.type == "expression_statement" and [each.type for each in node.children] == ["string"]
    return is_docstring and ">>>" not in text_of(node)


def _python_test(node: Node, scope: tuple[str, ...]) -> Definition | None:
    function = node.child_by_field_name("definition") if node.type == "decorated_definition" else node
    name = (
        function.child_by_field_name("name") if function and function.type == "function_definition" else None
    )
    if not name or not text_of(name).startswith("test"):
        return None
    if any(
        each.type == "decorator" and "fixture" in text_of(each).partition("(")[0] for each in node.children
    ):
        return None
    return Definition(text_of(name), (*scope, *_tokens(node)), name.start_byte, b"_")


def _script_test(node: Node, scope: tuple[str, ...]) -> Definition | None:
    if node.type != "expression_statement":
        return None
    call = node.named_children[0]
    call = call.named_children[0] if call.type == "await_expression" else call
    if call.type != "call_expression" or not _TEST_CALL.match(text_of(call.child_by_field_name("function"))):
        return None
    title = max(_PLACEHOLDER.split(_title(call)), key=len).strip()
    return Definition(title, (*scope, *_tokens(call)), node.start_byte, b"false && ")


def _scope_name(node: Node) -> str:
    if node.type == "class_definition":
        return text_of(node.child_by_field_name("name"))
    return _title(node) if node.type == "call_expression" else ""


def _title(call: Node) -> str:
    arguments = call.child_by_field_name("arguments")
    first = arguments.named_children[:1] if arguments else []
    return "".join(text_of(each)[1:-1] for each in first if each.type in ("string", "template_string"))


def _tokens(tree: Node) -> Iterator[str]:
    position = 0
    for node in walk(tree):
        if node.start_byte < position:
            continue
        if _is_comment(node):
            position = node.end_byte
        elif node.type == "string" or not node.child_count:
            position = node.end_byte
            yield text_of(node)
