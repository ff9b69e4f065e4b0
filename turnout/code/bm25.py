"""BM25 over whole files and over their function-sized chunks, from one flat array of postings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turnout.code.outline import POSTING, Outline

Scores = NDArray[np.float64]
_Numbers = NDArray[np.int64]

_K1 = 1.8
_B = 0.75
_SIEVE_MASK = 2**20 - 1


@dataclass(frozen=True)
class TextScores:
    files: Scores
    best_chunks: Scores  # for each file
    chunks: Scores
    holders: dict[int, int]  # how many files hold each term


class Bm25:
    """There is no inverted index to keep up to date: scanning a million postings takes milliseconds."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self._postings = np.frombuffer(b"".join(outline.postings for outline in outlines), POSTING)
        sizes = [len(outline.postings) // POSTING.itemsize for outline in outlines]
        self._first_posting = np.cumsum([0, *sizes])
        lengths = [
            np.bincount(postings["chunk"], postings["count"], minlength=1)
            for postings in (np.frombuffer(outline.postings, POSTING) for outline in outlines)
        ]
        self._first_chunk = np.cumsum([0, *map(len, lengths)])
        self._chunk_lengths = np.concatenate(lengths).astype(np.float64)
        self._file_lengths = np.add.reduceat(self._chunk_lengths, self._first_chunk[:-1])

    def score(self, queries: Sequence[Mapping[int, float]]) -> list[TextScores]:
        """Scores several queries in one scan."""
        terms = np.array(sorted({term for query in queries for term in query}), np.int64)
        sieve = np.zeros(_SIEVE_MASK + 1, np.bool_)
        sieve[terms & _SIEVE_MASK] = True
        places = np.flatnonzero(sieve[self._postings["term"] & _SIEVE_MASK])
        places = places[np.isin(self._postings["term"][places], terms)]
        hits = self._postings[places]
        term = np.searchsorted(terms, hits["term"])
        file = np.searchsorted(self._first_posting, places, side="right") - 1
        counts = hits["count"].astype(np.float64)

        weights = [np.array([query.get(term, 0.0) for term in terms.tolist()]) for query in queries]
        chunks = _bm25(self._first_chunk[file] + hits["chunk"], term, counts, weights, self._chunk_lengths)
        pairs, pair = np.unique(file * len(terms) + term, return_inverse=True)
        file, term = np.divmod(pairs, max(len(terms), 1))
        files = _bm25(file, term, np.bincount(pair, counts).astype(np.float64), weights, self._file_lengths)
        holders = dict(zip(terms.tolist(), np.bincount(term, minlength=len(terms)).tolist(), strict=True))
        return [
            TextScores(by_file, np.maximum.reduceat(by_chunk, self._first_chunk[:-1]), by_chunk, holders)
            for by_file, by_chunk in zip(files, chunks, strict=True)
        ]

    def chunks_of(self, file: int) -> slice:
        return slice(self._first_chunk[file], self._first_chunk[file + 1])


def _bm25(
    document: _Numbers, term: _Numbers, counts: Scores, queries: list[Scores], lengths: Scores
) -> list[Scores]:
    holders = np.bincount(term)
    rarity = np.log1p((len(lengths) - holders + 0.5) / (holders + 0.5))
    norm = _K1 * (1 - _B + _B * lengths[document] / max(lengths.mean(), 1))
    gains = rarity[term] * counts / (counts + norm)
    return [
        np.bincount(document, gains * weights[term], minlength=len(lengths)).astype(np.float64)
        for weights in queries
    ]
