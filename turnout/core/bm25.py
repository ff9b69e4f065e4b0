"""BM25, for code, documents and tools alike. Each has its own terms, and keeps them as flat postings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Numbers = NDArray[np.integer]

_SIEVE_MASK = 2**20 - 1


@dataclass(frozen=True)
class Bm25:
    lengths: Scores  # of every document, in terms
    k1: float = 1.2
    b: float = 0.75

    def idf(self, holders: Numbers) -> Scores:
        """`holders`: how many documents hold each term."""
        return np.log1p((len(self.lengths) - holders + 0.5) / (holders + 0.5), dtype=np.float64)

    def scores(self, documents: Numbers, counts: Numbers | Scores, weights: Scores) -> Scores:
        """One for each document, from the postings that match. A posting's weight includes its term's idf."""
        mean = max(self.lengths.sum() / max(len(self.lengths), 1), 1)
        norm = self.k1 * (1 - self.b + self.b * self.lengths[documents] / mean)
        gains = weights * counts / (counts + norm)
        return np.bincount(documents, gains, len(self.lengths)).astype(np.float64)


def matching(terms: Numbers, wanted: Numbers) -> tuple[Numbers, Numbers]:
    """Which of the postings' hashed `terms` are among the sorted `wanted`, and which of those each one is.

    There is no inverted index to keep up to date: scanning a million postings takes milliseconds.
    """
    sieve = np.zeros(_SIEVE_MASK + 1, np.bool_)
    sieve[wanted & _SIEVE_MASK] = True
    places = np.flatnonzero(sieve[terms & _SIEVE_MASK])
    places = places[np.isin(terms[places], wanted)]
    return places, np.searchsorted(wanted, terms[places])
