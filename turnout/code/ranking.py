"""Ranks files, and the functions in them, by adding up a few kinds of evidence."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from turnout.code.bm25 import Bm25, Scores, TextScores
from turnout.code.clues import Clues, Frame
from turnout.code.languages import PROGRAM_SUFFIXES, SETTING_SUFFIXES, suffix_of
from turnout.code.outline import Outline, Symbol
from turnout.code.paths import PathTable
from turnout.code.terms import count_terms

WEIGHTS = {"file": 1.0, "chunk": 1.0, "path words": 0.25, "symbols": 0.25, "named": 0.5, "trace": 0.5}
_SPANS_PER_FILE = 5

_SIDE_FILE = re.compile(
    r"(^|/)(tests?|__tests__|spec|testdata|fixtures|e2e|docs?|examples?|benchmarks?|vendor|third_party)/"
    r"|(^|/)(test_[^/]*|tests?\.py|conftest\.py)$|(_test|_spec|\.test|\.spec|\.d|Tests?)\.\w+$"
)


class Span(BaseModel):
    name: str
    start_line: int
    end_line: int


class RankedFile(BaseModel):
    path: str
    score: float
    functions: list[Span]


class Ranker:
    def __init__(self, paths: Sequence[str], outlines: Sequence[Outline]) -> None:
        self._paths = paths
        self._outlines = outlines
        self._table = PathTable(paths)
        self._text = Bm25(outlines)
        self._priors = np.array([_prior(path) for path in paths])
        self._path_terms: dict[int, list[int]] = defaultdict(list)
        self._definers: dict[str, list[int]] = defaultdict(list)
        for file, (path, outline) in enumerate(zip(paths, outlines, strict=True)):
            for term in count_terms(path.rpartition(".")[0].encode()):
                self._path_terms[term].append(file)
            for name in outline.names.split():
                self._definers[name].append(file)

    def rank(self, clues: Clues, limit: int) -> list[RankedFile]:
        text = self._text.score(clues.terms)
        frames = self._own_frames(clues)
        evidence = {
            "file": self._scaled(text.files),
            "chunk": self._scaled(text.best_chunks),
            "path words": self._scaled(self._path_words(clues)),
            "symbols": self._scaled(self._symbols(clues)),
            "named": self._named(clues),
            "trace": self._trace(frames),
        }
        scores = self._priors * sum(WEIGHTS[kind] * values for kind, values in evidence.items())
        return [
            RankedFile(
                path=self._paths[file],
                score=round(scores[file], 4),
                functions=self._spans(file, text, clues, frames.get(file, [])),
            )
            for file in np.lexsort((-self._priors, -scores))[:limit].tolist()
        ]

    def _scaled(self, scores: Scores) -> Scores:
        return scores / (float((scores * self._priors).max()) or 1)

    def _path_words(self, clues: Clues) -> Scores:
        scores = np.zeros(len(self._paths))
        for term, weight in clues.terms.items():
            if files := self._path_terms.get(term):
                scores[files] += weight * np.log(1 + len(self._paths) / len(files))
        return scores

    def _symbols(self, clues: Clues) -> Scores:
        scores = np.zeros(len(self._paths))
        for dotted, weight in clues.names.items():
            for name in dotted.split("."):
                if files := self._definers.get(name):
                    scores[files] += weight / len(files)
        return scores

    def _named(self, clues: Clues) -> Scores:
        scores = np.zeros(len(self._paths))
        for path in clues.paths:
            files, _ = self._table.files(path)
            if files:
                scores[files] = np.maximum(scores[files], 1 / len(files))
        return scores

    def _own_frames(self, clues: Clues) -> dict[int, list[Frame]]:
        frames = defaultdict(list)
        for frame in clues.frames:
            files, _ = self._table.files(frame.path)
            if len(files) == 1:
                frames[files[0]].append(frame)
        return frames

    def _trace(self, frames: dict[int, list[Frame]]) -> Scores:
        scores = np.zeros(len(self._paths))
        for depth, file in enumerate(frames, 1):
            scores[file] = 1 / depth
        return scores

    def _spans(self, file: int, text: TextScores, clues: Clues, frames: list[Frame]) -> list[Span]:
        chunks = self._outlines[file].structure.chunks
        scores = text.chunks[self._text.chunks_of(file)]
        best: list[Symbol] = [chunks[n] for n in np.argsort(-scores)[:_SPANS_PER_FILE] if chunks]
        return [
            Span(
                name=chunk.name or f"lines {chunk.start_line}-{chunk.end_line}",
                start_line=chunk.start_line,
                end_line=chunk.end_line,
            )
            for chunk in best
        ]


def _prior(path: str) -> float:
    """Most fixes change the program itself, not its settings, tests or documentation."""
    suffix = suffix_of(path)
    kind = 1.0 if suffix in PROGRAM_SUFFIXES else 0.7 if suffix in SETTING_SUFFIXES else 0.5
    return kind * (0.5 if _SIDE_FILE.search(path) else 1.0)
