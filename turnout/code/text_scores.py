"""BM25 over whole files and over their function-sized chunks, from one flat array of postings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from turnout.code.outline import POSTING, Outline
from turnout.core.bm25 import Bm25, Numbers, Scores, matching

_K1 = 1.8


@dataclass(frozen=True)
class TextScores:
    files: Scores
    best_chunks: Scores  # for each file
    chunks: Scores
    holders: dict[int, int]  # how many files hold each term


class TextScorer:
    def __init__(self, outlines: Sequence[Outline]) -> None:
        self._postings = np.frombuffer(b"".join(outline.postings for outline in outlines), POSTING)
        sizes = [len(outline.postings) // POSTING.itemsize for outline in outlines]
        self._first_posting = np.cumsum([0, *sizes])
        lengths = [
            np.bincount(postings["chunk"], postings["count"], minlength=1)
            for postings in (np.frombuffer(outline.postings, POSTING) for outline in outlines)
        ]
        self._first_chunk = np.cumsum([0, *map(len, lengths)])
        self._chunks = Bm25(np.concatenate(lengths).astype(np.float64), k1=_K1)
        self._files = Bm25(np.add.reduceat(self._chunks.lengths, self._first_chunk[:-1]), k1=_K1)

    def score(self, queries: Sequence[Mapping[int, float]]) -> list[TextScores]:
        """Scores several queries in one scan."""
        terms = np.array(sorted({term for query in queries for term in query}), np.int64)
        places, term = matching(self._postings["term"], terms)
        hits = self._postings[places]
        file = np.searchsorted(self._first_posting, places, side="right") - 1
        counts = hits["count"].astype(np.float64)

        weights = [np.array([query.get(term, 0.0) for term in terms.tolist()]) for query in queries]
        chunks = _each(self._chunks, self._first_chunk[file] + hits["chunk"], term, counts, weights)
        pairs, pair = np.unique(file * len(terms) + term, return_inverse=True)
        file, term = np.divmod(pairs, max(len(terms), 1))
        files = _each(self._files, file, term, np.bincount(pair, counts).astype(np.float64), weights)
        holders = dict(zip(terms.tolist(), np.bincount(term, minlength=len(terms)).tolist(), strict=True))
        return [
            TextScores(by_file, np.maximum.reduceat(by_chunk, self._first_chunk[:-1]), by_chunk, holders)
            for by_file, by_chunk in zip(files, chunks, strict=True)
        ]

    def chunks_of(self, file: int) -> slice:
        return slice(self._first_chunk[file], self._first_chunk[file + 1])


def _each(
    bm25: Bm25, documents: Numbers, term: Numbers, counts: Scores, queries: list[Scores]
) -> list[Scores]:
    idf = bm25.idf(np.bincount(term))[term]
    return [bm25.scores(documents, counts, idf * weights[term]) for weights in queries]
