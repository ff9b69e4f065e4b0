"""Merges a block of definitions into a file: each replaces the one of its name, or is added."""

import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from turnout.code.imports import Splice, add_import
from turnout.code.indentation import indent_of, indent_step, reindent
from turnout.code.languages import GO, JAVA, PYTHON, RUST, Grammar, text_of, walk
from turnout.code.statements import DOCSTRING, PACKAGE, Statement, is_elision, statements, tokens
from turnout.code.syntax import python_problem, syntax_error, tree_problems
from turnout.core.errors import Invalid

_STRINGS = frozenset({"string", "template_string", "raw_string_literal", "string_literal"})
_USE_SEARCH = "Use a SEARCH/REPLACE block for this change."


class Snippet:
    """A block of code, parsed. Methods that come without their class are given one to parse in."""

    def __init__(self, code: str, grammar: Grammar) -> None:
        self.grammar = grammar
        self.code = code
        self.source = code.encode()
        self.statements = statements(grammar.parse(self.source))
        self.problems = tree_problems(grammar, code)
        self.members: list[Statement] = []
        if grammar not in (PYTHON, GO, RUST) and (self.problems or not any(s.names for s in self.statements)):
            imports = [statement for statement in self.statements if statement.is_import]
            split = imports[-1].end if imports else 0
            wrapped = (
                self.source[:split]
                + b"\nclass _ {\n"
                + self.source[split:].rstrip().removesuffix(b",")
                + b"\n}"
            )
            if not (tree := grammar.parse(wrapped)).has_error and (body := statements(tree)[-1].body):
                members = statements(body)
                if any(member.parameters is not None for member in members):
                    self.source, self.problems, self.members = wrapped, [], members
                    self.statements = statements(tree)[:-1] + members

    @property
    def defined(self) -> list[str]:
        """The names of its functions and types."""
        tree = self.grammar.parse(self.source)
        matches = [match for match in self.grammar.matches(tree) if "function" in match or "type" in match]
        return [name for match in matches if (name := text_of(match["name"])) != "_"]

    def is_method(self, statement: Statement) -> bool:
        if self.grammar is JAVA:
            return (
                statement.core.type in ("method_declaration", "constructor_declaration") or not statement.body
            )
        if self.grammar in (PYTHON, RUST):
            marks = self.source[statement.start : statement.code_start]
            first = (statement.parameters or [])[: 3 if self.grammar is RUST else 1]
            return bool({"self", "cls"} & set(first)) or b"@staticmethod" in marks
        return statement in self.members


def rewrite(path: str, text: str, snippet: Snippet) -> str:
    if snippet.problems:
        margin = indent_of(snippet.code)
        flush = "\n".join(line.removeprefix(margin) for line in snippet.code.split("\n"))
        problem = python_problem(flush) if snippet.grammar is PYTHON else snippet.problems[0]
        if problem:
            raise syntax_error(f"The block for {path}", snippet.code, problem)
    return _Merge(path, text, snippet).result()


class _Merge:
    def __init__(self, path: str, text: str, snippet: Snippet) -> None:
        self._path = path
        self._snippet = snippet
        self._source = text.encode()
        self._tree = snippet.grammar.parse(self._source)
        self._step = indent_step(text.split("\n"))
        self._top_level = statements(self._tree)

    def result(self) -> str:
        merged = self._source
        splices = sorted(self._merge(self._snippet.statements, self._top_level), key=lambda s: s[:2])
        for start, end, text in reversed(splices):
            merged = merged[:start] + text.encode() + merged[end:]
        return merged.decode()

    def _merge(self, block: list[Statement], scope: list[Statement]) -> Iterator[Splice]:
        for new in block:
            if new.is_import:
                yield from add_import(new, scope, len(self._source))
        block = [new for new in block if not new.is_import and not new.is_placeholder]
        targets = self._targets(block, scope)
        for number, (new, old) in enumerate(zip(block, targets, strict=True)):
            if old:
                yield from self._replace(old, new)
            else:
                before, after = (list(filter(None, part)) for part in (targets[:number], targets[number:]))
                yield self._add(new, scope, before, after)

    def _targets(self, block: list[Statement], scope: list[Statement]) -> list[Statement | None]:
        """What each statement of the block replaces, if anything."""
        options = [self._candidates(new, scope) for new in block]
        if scope is self._top_level:
            # A new helper beside a rewritten function is not some method that happens to share its name.
            placed = any(
                found and new.parameters is not None for new, found in zip(block, options, strict=True)
            )
            for number, new in enumerate(block):
                is_method = self._snippet.is_method(new)
                if is_method or (
                    not options[number] and not placed and (new.parameters is not None or new.body)
                ):
                    options[number] = self._candidates(new, self._nested) or options[number]
        exact = [
            [old for old in found if old.parameters == new.parameters]
            for new, found in zip(block, options, strict=True)
        ]
        claimed = {found[0] for found in exact if len(found) == 1}
        targets: list[Statement | None] = []
        for new, found, same_signature in zip(block, options, exact, strict=True):
            found = same_signature or [old for old in found if old not in claimed]
            if len(found) > 1:
                found = [old for old in found if tokens(old.node) == tokens(new.node)][:1] or found
            if len(found) > 1 and new.body:
                members = _member_names(new)
                found = [old for old in found if _member_names(old) & members] or found[:1]
            if len(found) > 1:
                lines = ", ".join(str(old.node.start_point[0] + 1) for old in found[:10])
                raise Invalid(
                    f"{new.names[0]} is ambiguous: {self._path} defines it at lines {lines}. "
                    "Put it inside its class in the block, or use a SEARCH/REPLACE block."
                )
            if found and found[0] in targets:
                raise Invalid(f"The block for {self._path} defines {_label(new)} twice. Give it once.")
            targets.append(found[0] if found else None)
        return targets

    def _candidates(self, new: Statement, scope: list[Statement]) -> list[Statement]:
        if not new.names:
            wanted = tokens(new.node)
            return [old for old in scope if old.node.type == new.node.type and tokens(old.node) == wanted]
        return [old for old in scope if not set(old.names).isdisjoint(new.names)]

    @cached_property
    def _nested(self) -> list[Statement]:
        containers = {}
        for match in self._snippet.grammar.matches(self._tree):
            node = match.get("function") or match.get("type") or match.get("variable")
            while (
                node
                and node.parent
                and re.search("decorated_|(lexical|variable)_declaration|ion_statement", node.parent.type)
            ):
                node = node.parent
            if node and node.parent and node.parent != self._tree and node.parent.type != "export_statement":
                containers[node.parent] = True
        return [statement for container in containers for statement in statements(container)]

    def _replace(self, old: Statement, new: Statement) -> Iterator[Splice]:
        if new.names == (PACKAGE,):
            return
        if not set(old.names) <= set(new.names):
            raise Invalid(f"{self._path} declares {', '.join(old.names)} together. {_USE_SEARCH}")
        indent = _indent_at(self._source, old.code_start)
        if new.comments:
            yield self._comments(old, new, indent)
        # Decorators and `export` that the block leaves out are kept.
        old_start, new_start = (
            (old.start, new.start) if new.start < new.code_start else (old.code_start, new.code_start)
        )
        if old.node.type == "export_statement" and new.node.type != "export_statement":
            old_start = old.core.start_byte
        if old.body and new.body and _is_excerpt(old, new):
            old_end, new_end = _heading_end(old.body), _heading_end(new.body)
            heading = self._moved(new, new_start, new_end, indent)
            if not set(re.findall(r"\w+", heading)) <= set(
                re.findall(r"\w+", self._source[old.start : old_end].decode())
            ):
                yield Splice(old_start, old_end, heading)
            yield from self._merge(statements(new.body), statements(old.body))
        elif new.parameters is not None and _is_stub(new) and not _is_stub(old):
            return
        else:
            old_end = old.end if new.end > new.node.end_byte else old.node.end_byte
            yield Splice(old_start, old_end, self._moved(new, new_start, new.end, indent))

    def _comments(self, old: Statement, new: Statement, indent: str) -> Splice:
        """New comments take the place of old ones that they resemble, and otherwise follow them."""
        text = self._moved(new, new.top, new.start, indent).rstrip() + "\n" + indent
        ours, theirs = (
            set(re.findall(r"\w+", t)) for t in (self._source[old.top : old.start].decode(), text)
        )
        return Splice(old.top if 2 * len(ours & theirs) >= len(ours) else old.start, old.start, text)

    def _add(
        self, new: Statement, scope: list[Statement], before: list[Statement], after: list[Statement]
    ) -> Splice:
        if not new.names:
            raise Invalid(
                f"In the block for {self._path}, {_label(new)} is neither a definition nor an import. "
                "Leave it out, or use a SEARCH/REPLACE block."
            )
        if scope is self._top_level and self._snippet.is_method(new):
            before, after = (
                [old for old in part if old.node.parent != self._tree] for part in (before, after)
            )
            if not before and not after:
                classes = [old.body for old in scope if old.body]
                if len(classes) != 1:
                    raise Invalid(
                        f"{self._path} has no {_label(new)}. "
                        "To add a method, put it inside its class in the block."
                    )
                scope = statements(classes[0])
        else:
            before, after = (
                [s for old in part for s in scope if s.start <= old.start < s.end] for part in (before, after)
            )
        if new.names == (DOCSTRING,):
            after = scope[:1]
        if not scope:
            raise Invalid(f"There is nothing in {self._path} to put {_label(new)} beside. {_USE_SEARCH}")
        anchor = (
            after[0]
            if after
            else (before or [old for old in scope if old.names or old.is_import] or scope)[-1]
        )
        indent = _indent_at(self._source, anchor.code_start)
        text = self._moved(new, new.top, new.end, indent)
        gap = "\n\n\n" if self._snippet.grammar is PYTHON and not indent else "\n\n"
        if all(
            s.parameters is None and not s.body and len(s.names) == 1 and "\n" not in text_of(s.node)
            for s in (new, anchor)
        ):
            gap = "\n"
        if anchor.node.parent and anchor.node.parent.type == "object":
            gap = "," + gap
        if after:
            return Splice(anchor.top, anchor.top, text + gap + indent)
        end = anchor.end + self._source.startswith(b";", anchor.end)
        return Splice(end, end, gap + indent + text)

    def _moved(self, statement: Statement, start: int, end: int, indent: str) -> str:
        """Part of the block at the file's indentation. The inside of a string stays as written."""
        source = self._snippet.source
        margin = _indent_at(source, statement.code_start)
        literal: set[int] = set()
        for node in walk(statement.node):
            rows = node.end_point[0] - node.start_point[0]
            if (
                rows
                and node.type in _STRINGS
                and node.start_byte >= start
                and not self._moves(node, margin, indent)
            ):
                first = source.count(b"\n", start, node.start_byte) + 1
                literal.update(range(first, first + rows))
        lines = (margin + source[start:end].decode()).split("\n")
        return "\n".join(reindent(lines, margin, indent, self._step, keep=literal)).lstrip(" \t")

    def _moves(self, string: Node, margin: str, indent: str) -> bool:
        """A docstring moves with its code, as does a string that the model shifted along with it."""
        if (string.text or b"") in self._source:
            return False
        shifted = "\n".join(reindent(text_of(string).split("\n"), margin, indent, self._step, keep={0}))
        return shifted.encode() in self._source or bool(
            string.parent and string.parent.type == "expression_statement"
        )


def _is_excerpt(old: Statement, new: Statement) -> bool:
    """A class that leaves members out is showing the ones that change, not deleting the others."""
    members = statements(new.body) if new.body else []
    elided = any(map(is_elision, text_of(new.node).split("\n"))) or any(
        m.body or _is_stub(m) for m in members
    )
    return (
        elided
        or not _member_names(old) <= _member_names(new)
        or len(members) < len(statements(old.body or old.node))
    )


def _is_stub(statement: Statement) -> bool:
    return text_of(statement.core.child_by_field_name("body") or statement.node) == "..."


def _member_names(statement: Statement) -> set[str]:
    return (
        {name for member in statements(statement.body) for name in member.names} if statement.body else set()
    )


def _heading_end(body: Node) -> int:
    previous = body.prev_sibling
    while previous and previous.type == "comment":
        previous = previous.prev_sibling
    return previous.end_byte if previous else body.start_byte


def _indent_at(source: bytes, place: int) -> str:
    return indent_of(source[source.rfind(b"\n", 0, place) + 1 : place].decode())


def _label(statement: Statement) -> str:
    return statement.names[0] if statement.names else f"`{text_of(statement.node).splitlines()[0][:80]}`"
