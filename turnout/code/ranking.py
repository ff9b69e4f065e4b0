"""Ranks files, and the functions in them, by adding up a few kinds of evidence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from turnout.code.clues import Clues, Frame
from turnout.code.outline import Outline, Symbol
from turnout.code.paths import PathTable
from turnout.code.priors import priors
from turnout.code.terms import count_terms, phrases, terms_of
from turnout.code.text_scores import TextScorer
from turnout.core.bm25 import Scores

# Each kind of evidence runs from 0 to 1. benchmarks/localization.py shows what a change here does.
WEIGHTS = {
    "ticket in file": 0.5,
    "ticket in chunk": 0.75,
    "prose in file": 0.35,
    "prose in chunk": 0.5,
    "title in file": 0.35,
    "title in chunk": 0.25,
    "path words": 0.5,
    "named file": 1.5,
    "file in title": 1.25,
    "named member": 0.4,
    "named symbols": 0.45,
    "trace": 1.0,
    "centrality": 0.6,
    "imported by leaders": 0.35,
    "quoted": 0.4,
}
_LEADERS = 5
_READ_FOR_QUOTES = 20
_SPANS_PER_FILE = 5


class Span(BaseModel):
    name: str
    start_line: int
    end_line: int


class RankedFile(BaseModel):
    path: str
    score: float
    functions: list[Span]


class Ranker:
    def __init__(
        self,
        paths: Sequence[str],
        outlines: Sequence[Outline],
        table: PathTable,
        read: Callable[[str], bytes],
    ) -> None:
        self._read = read
        self._paths = paths
        self._outlines = outlines
        self._table = table
        self._text = TextScorer(outlines)
        self._priors = priors(paths)
        self._importers = np.zeros(len(paths))
        for file in np.flatnonzero(self._priors == 1).tolist():
            self._importers[self._imports(file)] += 1
        self._path_terms: dict[int, list[int]] = defaultdict(list)
        self._by_stem: dict[int, list[int]] = defaultdict(list)
        self._definers: dict[str, list[int]] = defaultdict(list)
        for file, (path, outline) in enumerate(zip(paths, outlines, strict=True)):
            for term in count_terms((path.rpartition(".")[0] or path).encode()):
                self._path_terms[term].append(file)
            for term in terms_of(path.rpartition("/")[2].partition(".")[0].encode())[-1:]:
                self._by_stem[term].append(file)
            for name in outline.names.split():
                self._definers[name].append(file)

    def rank(self, clues: Clues, limit: int) -> list[RankedFile]:
        # A long log or example would drown the sentences, so they and the title are also scored alone.
        ticket, prose, title = self._text.score([clues.terms, clues.prose_terms, clues.title_terms])
        frames = self._own_frames(clues)
        evidence = {
            "ticket in file": self._scaled(ticket.files),
            "ticket in chunk": self._scaled(ticket.best_chunks),
            "prose in file": self._scaled(prose.files),
            "prose in chunk": self._scaled(prose.best_chunks),
            "title in file": self._scaled(title.files),
            "title in chunk": self._scaled(title.best_chunks),
            "path words": self._scaled(self._path_words(clues)),
            "named file": self._shared(map(self._files_named, clues.paths)),
            "file in title": self._file_in_title(clues, title.holders),
            "named member": self._shared(map(self._files_with_member, clues.names)),
            "named symbols": self._symbols(clues),
            "trace": self._trace(frames),
            "centrality": self._centrality() * (ticket.files > 0),
        }
        leaders = self._best(self._total(evidence), _READ_FOR_QUOTES)
        evidence["imported by leaders"] = self._imported_by(leaders[:_LEADERS]) * (ticket.files > 0)
        evidence["quoted"] = self._quoted(leaders, clues)
        scores = self._total(evidence)
        chunks = ticket.chunks + prose.chunks
        return [
            RankedFile(
                path=self._paths[file],
                score=round(scores[file], 4),
                functions=self._spans(file, chunks[self._text.chunks_of(file)], clues, frames.get(file, [])),
            )
            for file in self._best(scores, limit)
        ]

    def _total(self, evidence: dict[str, Scores]) -> Scores:
        return self._priors * sum(WEIGHTS[kind] * values for kind, values in evidence.items())

    def _best(self, scores: Scores, limit: int) -> list[int]:
        return list(map(int, np.lexsort((-self._priors, -scores))[:limit]))

    def _imports(self, file: int) -> list[int]:
        return self._table.imported(file, self._outlines[file].imports)

    def _centrality(self) -> Scores:
        """Widely imported files get more bug reports. In a small project, that counts for less."""
        return np.log1p(self._importers) / float(np.log1p(max(self._importers.max(), 100)))

    def _imported_by(self, leaders: list[int]) -> Scores:
        """A ticket names the code that its author called, and the bug is often in what that imports."""
        scores = np.zeros(len(self._paths))
        for rank, file in enumerate(leaders, 1):
            scores[self._imports(file)] += 1 / rank
        return np.tanh(scores / np.sqrt(np.maximum(self._importers, 1)))

    def _quoted(self, files: list[int], clues: Clues) -> Scores:
        """An error message or a line of code, found word for word."""
        found = {file: clues.phrases.intersection(phrases(self._read(self._paths[file]))) for file in files}
        holders = Counter(phrase for own in found.values() for phrase in own)
        scores = np.zeros(len(self._paths))
        scores[files] = [sum(1 / holders[phrase] for phrase in found[file]) for file in files]
        return np.tanh(scores / 5)

    def _scaled(self, scores: Scores) -> Scores:
        return scores / (float((scores * self._priors).max()) or 1)

    def _shared(self, meanings: Iterable[list[int]]) -> Scores:
        """A mention that could mean several files is shared among them."""
        scores = np.zeros(len(self._paths))
        for files in filter(None, meanings):
            scores[files] = np.maximum(scores[files], 1 / len(files))
        return scores

    def _path_words(self, clues: Clues) -> Scores:
        scores = np.zeros(len(self._paths))
        for term, weight in clues.terms.items():
            if files := self._path_terms.get(term):
                scores[files] += weight * np.log(1 + len(self._paths) / len(files))
        return scores

    def _files_named(self, path: str) -> list[int]:
        files, is_sure = self._table.files(path)
        return files if is_sure else []

    def _file_in_title(self, clues: Clues, holders: dict[int, int]) -> Scores:
        """A title word that is a file's name counts by its rarity: `payroll` much, `user` hardly."""
        scores = np.zeros(len(self._paths))
        for term in clues.title_terms.keys() & self._by_stem.keys():
            files = self._by_stem[term]
            rarity = 1 - np.log(max(holders[term], 1)) / np.log(len(self._paths) + 1)
            scores[files] = rarity**2 / len(files)
        return scores

    def _files_with_member(self, dotted: str) -> list[int]:
        """Where `Cart.total` or `shop.cart.total` is defined, or else the module `shop.cart`."""
        parts = dotted.split(".")
        for owner, member in reversed(list(pairwise(parts))):
            both = set(self._definers.get(owner, [])).intersection(self._definers.get(member, []))
            if files := [file for file in both if self._has_member(file, f".{owner}.{member}")]:
                return files
        if len(parts) > 1 and (files := self._defining(self._table.modules(parts[:-1]), parts[-1])):
            return files
        return self._table.modules(parts) if len(parts) > 2 else []

    def _has_member(self, file: int, ending: str) -> bool:
        return any(f".{symbol.name}".endswith(ending) for symbol in self._outlines[file].structure.symbols)

    def _defining(self, files: list[int], name: str) -> list[int]:
        return [file for file in files if name and f" {name} " in self._outlines[file].names]

    def _symbols(self, clues: Clues) -> Scores:
        scores = np.zeros(len(self._paths))
        for name in clues.prose_names:
            if files := self._definers.get(name):
                scores[files] += 1 / len(files)
        return np.tanh(scores / 2)

    def _own_frames(self, clues: Clues) -> dict[int, list[Frame]]:
        """By file, innermost first. A library's utils.py is told from ours by the function in the frame."""
        frames = defaultdict(list)
        for frame in clues.frames:
            files, is_sure = self._table.files(frame.path)
            files = self._defining(files, frame.function) or (files if is_sure else [])
            if len(files) == 1:
                frames[files[0]].append(frame)
        return frames

    def _trace(self, frames: dict[int, list[Frame]]) -> Scores:
        scores = np.zeros(len(self._paths))
        for depth, file in enumerate(sorted(frames, key=lambda file: -self._priors[file]), 1):
            scores[file] = 1 / depth**2
        return scores

    def _spans(self, file: int, text: Scores, clues: Clues, frames: list[Frame]) -> list[Span]:
        chunks = self._outlines[file].structure.chunks
        scores = text[: len(chunks)] / (text.max() or 1)
        scores *= [1.0 if chunk.name else 0.7 for chunk in chunks]  # the rest is mostly declarations
        scores += [0.5 * (chunk.name.rpartition(".")[2] in clues.prose_names) for chunk in chunks]
        for depth, frame in enumerate(frames[:_SPANS_PER_FILE], 1):
            scores[_chunks_at(frame, chunks)] += 1.5 / depth
        best = np.argsort(-scores, kind="stable")[:_SPANS_PER_FILE].tolist()
        return [_span(chunks[number]) for number in best if scores[number]]


def _chunks_at(frame: Frame, chunks: list[Symbol]) -> list[int]:
    """The name counts for more than the line, since the trace may come from another version."""
    named = [n for n, chunk in enumerate(chunks) if frame.function == (chunk.name.split(".")[-1] or None)]
    at_line = [n for n, chunk in enumerate(chunks) if chunk.start_line <= frame.line <= chunk.end_line]
    return [n for n in at_line if n in named] or named or at_line


def _span(chunk: Symbol) -> Span:
    name = chunk.name or f"lines {chunk.start_line}-{chunk.end_line}"
    return Span(name=name, start_line=chunk.start_line, end_line=chunk.end_line)
