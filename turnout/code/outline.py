"""What the index keeps of one file. It depends on content and language alone, so it can be cached."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from tree_sitter import Node

from turnout.code.languages import Grammar, text_of
from turnout.code.terms import count_terms

POSTING = np.dtype([("term", "<u4"), ("chunk", "<u2"), ("count", "<u2")])
_STRETCH_LINES = 40
_MAX_CHUNKS = 2**16
_LONGEST_NAME = 200


class Symbol(NamedTuple):
    name: str  # with its owners: Cart.total
    kind: str  # function, type or variable
    start_line: int
    end_line: int


class Structure(NamedTuple):
    symbols: list[Symbol]
    chunks: list[Symbol]  # every line is in one: an outermost function, or a stretch of kind "lines"


@dataclass(frozen=True)
class Outline:
    postings: bytes  # an array of POSTING
    names: str  # the symbols' own names, each between spaces, so that a look-up needs no decoding
    imports: list[str]
    encoded_structure: str

    @cached_property
    def structure(self) -> Structure:
        symbols, chunks = json.loads(self.encoded_structure)
        return Structure([Symbol(*row) for row in symbols], [Symbol(*row) for row in chunks])


def outline(content: bytes, grammar: Grammar | None) -> Outline:
    symbols, imports = _parse(content, grammar) if grammar else ([], [])
    lines = content.removesuffix(b"\n").split(b"\n")
    chunks: list[Symbol] = []
    terms: list[int] = []
    counts: list[int] = []
    sizes: list[int] = []
    for chunk in _chunks(symbols, len(lines))[:_MAX_CHUNKS]:
        text = b" ".join([chunk.name.encode(), *lines[chunk.start_line - 1 : chunk.end_line]])
        if found := count_terms(text):
            chunks.append(chunk)
            terms += found
            counts += found.values()
            sizes.append(len(found))
    postings = np.empty(len(terms), POSTING)
    postings["term"] = terms
    postings["chunk"] = np.repeat(np.arange(len(sizes)), sizes)
    postings["count"] = np.minimum(counts, 2**16 - 1)
    names = " ".join(dict.fromkeys(symbol.name.rpartition(".")[2] for symbol in symbols))
    return Outline(postings.tobytes(), f" {names} ", imports, json.dumps([symbols, chunks]))


def type_name(node: Node | None) -> str:
    """`Stack` for `*Stack[T]` or `&'a mut crate::Stack<T>`."""
    words = re.findall(r"\w+", re.split(r"[<\[]", text_of(node))[0])
    return words[-1] if words else ""


def _parse(content: bytes, grammar: Grammar) -> tuple[list[Symbol], list[str]]:
    imports = []
    definitions: dict[int, tuple[Node, str, str]] = {}
    for match in grammar.matches(grammar.parse(content)):
        if "import" in match:
            parts = [text_of(match[label]) for label in ("import", "member") if label in match]
            imports.append(" ".join(word for part in parts for word in part[:_LONGEST_NAME].split()))
            continue
        kind: str = next(label for label in ("function", "type", "scope", "variable") if label in match)
        name = type_name(match["name"]) if kind == "scope" else text_of(match["name"])
        if "owner" in match:
            name = f"{type_name(match['owner'])}.{name}"
        # `const f = () => ...` matches twice, and is a function.
        if kind != "variable" or match["name"].start_byte not in definitions:
            definitions[match["name"].start_byte] = (match[kind], kind, name)

    symbols = []
    owners: list[tuple[int, str]] = []
    for _, (node, kind, name) in sorted(definitions.items()):
        while owners and owners[-1][0] <= node.start_byte:
            owners.pop()
        name = (f"{owners[-1][1]}.{name}" if owners else name)[-_LONGEST_NAME:]
        if kind != "variable":
            owners.append((node.end_byte, name))
        if kind != "scope":
            parent = node.parent if node.type.endswith("_definition") else None
            first = parent if parent and parent.type == "decorated_definition" else node
            symbols.append(Symbol(name, kind, first.start_point[0] + 1, node.end_point[0] + 1))
    return symbols, list(dict.fromkeys(imports))


def _chunks(symbols: list[Symbol], line_count: int) -> list[Symbol]:
    chunks = []
    line = 1
    for symbol in symbols:
        if symbol.kind == "function" and symbol.start_line >= line:
            chunks += [*_stretches(line, symbol.start_line - 1), symbol]
            line = symbol.end_line + 1
    return chunks + _stretches(line, line_count)


def _stretches(first: int, last: int) -> list[Symbol]:
    starts = range(first, last + 1, _STRETCH_LINES)
    return [Symbol("", "lines", start, min(start + _STRETCH_LINES - 1, last)) for start in starts]
