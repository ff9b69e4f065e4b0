"""The code index. Every call blocks, so asynchronous callers use a thread."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from turnout.code.cache import OutlineCache, content_key
from turnout.code.clues import read_clues
from turnout.code.files import project_files, read_source
from turnout.code.languages import grammar_of
from turnout.code.outline import Outline, outline
from turnout.code.paths import PathTable
from turnout.code.ranking import RankedFile, Ranker, Span
from turnout.core.errors import Invalid, TooLarge
from turnout.core.text_files import to_text

__all__ = ["CodeIndex", "Definition", "Line", "RankedFile", "Span"]

MAX_TEXT_BYTES = 1_000_000_000
_SHOWN_CHARACTERS = 300


class Definition(NamedTuple):
    path: str
    line: int
    end_line: int
    name: str  # with its owners: Cart.total
    kind: str  # function, type or variable


class Line(NamedTuple):
    path: str
    line: int
    text: str


class CodeIndex:
    """A folder as it was when indexed. A look-up that needs a file's text reads it as it is now."""

    def __init__(self, root: Path, outlines: dict[str, Outline], *, parsed: int) -> None:
        self.root = root
        self.paths = list(outlines)
        self.parsed = parsed  # how many files the cache did not have
        self._outlines = outlines

    @classmethod
    def of(cls, root: Path, *, cache: Path | None) -> CodeIndex:
        if not root.is_dir():
            raise Invalid(f"{root} is not a folder.")
        keys = _content_keys(root)
        store = OutlineCache(cache) if cache else None
        known = store.load(set(keys.values())) if store else {}
        fresh: dict[bytes, Outline] = {}
        for path, key in keys.items():
            if key not in known and key not in fresh:
                # Reading again keeps one file in memory at a time. It may have changed in between.
                content, grammar = read_source(root / path), grammar_of(path)
                keys[path] = content_key(content, grammar)
                fresh[keys[path]] = outline(content, grammar)
        if store and fresh:
            store.store(fresh, in_use=set(keys.values()))
        known |= fresh
        return cls(root, {path: known[keys[path]] for path in sorted(keys)}, parsed=len(fresh))

    def locate(self, title: str, body: str, *, limit: int = 10) -> list[RankedFile]:
        """The files most likely to need changing for a ticket, best first."""
        return self._ranker.rank(read_clues(title, body), limit) if self.paths else []

    def definitions(self, name: str) -> list[Definition]:
        """Where `total`, `Cart.total` or `Cart::total` is defined."""
        parts = _name_parts(name)
        found = []
        for path, known in self._outlines.items():
            if f" {parts[-1]} " in known.names:
                for symbol in known.structure.symbols:
                    full_name = [*re.split(r"[/.]", path)[:-1], *symbol.name.split(".")]
                    if full_name[-1] == parts[-1] and set(parts) <= set(full_name):
                        found.append(Definition(path, symbol.start_line, symbol.end_line, *symbol[:2]))
        return found

    def references(self, name: str, *, limit: int = 200) -> list[Line]:
        """Lines of code that use or import a name. Comments, strings and its definitions are left out."""
        return list(islice(self._references(_name_parts(name)[-1].encode(errors="replace")), limit))

    def imports(self, path: str) -> list[str]:
        """The project's own files that this one imports."""
        if path not in self._outlines:
            return []
        files = self._table.imported(self.paths.index(path), self._outlines[path].imports)
        return [self.paths[file] for file in files]

    def search(self, text: str, *, limit: int = 50) -> list[Line]:
        """Lines that hold this text, in any letter case. It is not a regular expression."""
        return list(islice(self._search(text.strip().casefold()), limit))

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self.paths, list(self._outlines.values()), self._table, self._read)

    @cached_property
    def _table(self) -> PathTable:
        return PathTable(self.paths)

    def _read(self, path: str) -> bytes:
        return read_source(self.root / path)

    def _references(self, name: bytes) -> Iterator[Line]:
        word = re.compile(rb"(?<!\w)" + re.escape(name) + rb"(?!\w)")
        for path in self.paths if name else []:
            grammar = grammar_of(path)
            if not grammar or name not in (content := self._read(path)):
                continue
            if not (uses := [found.span() for found in word.finditer(content)]):
                continue
            tree = grammar.parse(content)
            defined = {
                match["name"] for match in grammar.matches(tree) if "name" in match and "scope" not in match
            }
            nodes = [tree.descendant_for_byte_range(*use) for use in uses]
            rows = {
                node.start_point[0]
                for node in nodes
                if node and node.type.endswith(("identifier", "identifier_pattern")) and node not in defined
            }
            lines = to_text(content).split("\n")
            yield from (_line(path, row, lines[row]) for row in sorted(rows))

    def _search(self, wanted: str) -> Iterator[Line]:
        for path in self.paths if wanted else []:
            content = self._read(path)
            if wanted.isascii() and wanted.encode() not in content.lower():  # far quicker than decoding
                continue
            text = to_text(content)
            if wanted in text.casefold():
                lines = enumerate(text.split("\n"))
                yield from (_line(path, row, line) for row, line in lines if wanted in line.casefold())


def _content_keys(root: Path) -> dict[str, bytes]:
    keys = {}
    size = 0
    for path, content in project_files(root):
        keys[path] = content_key(content, grammar_of(path))
        if (size := size + len(content)) > MAX_TEXT_BYTES:
            raise TooLarge(
                f"{root} holds more than 1 GB of text, the most that is indexed. Name a subfolder."
            )
    return keys


def _name_parts(name: str) -> list[str]:
    return re.split(r"\.|::", name.strip().strip("`").removesuffix("()"))


def _line(path: str, row: int, text: str) -> Line:
    return Line(path, row + 1, text.rstrip()[:_SHOWN_CHARACTERS])
