"""Ranks tools for a request: by meaning, plus a little BM25, or by BM25 alone when there is no encoder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turnout.code.terms import count_terms
from turnout.core.bm25 import Bm25, matching
from turnout.llm.encoder import Encoder, Vectors, keep_to_one_core, unit_rows

MAX_QUERY_CHARS = 1000

# In the centroid, where each example counts once.
_DESCRIPTION_WEIGHT = 2.0
_NAME_WEIGHT = 0.8
_KEYWORD_WEIGHT = 0.015
_SPREAD_FLOOR = 3  # times the mean variance; a direction well below it is not shrunk
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_-]+")

Scores = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class Card:
    """The text by which a tool is ranked."""

    name: str
    description: str
    examples: Sequence[str] = ()

    @property
    def texts(self) -> list[str]:
        words = _BETWEEN_WORDS.sub(" ", self.name)
        return [words, self.description or words, *self.examples]


@dataclass(frozen=True)
class Embedded:
    encoder: Encoder
    centroids: Vectors  # one for each tool
    spread: Vectors  # how each example differs from the others of its tool


def embed(encoder: Encoder, cards: Sequence[Card]) -> Embedded:
    """Blocks."""
    vectors = encoder.encode([text for card in cards for text in card.texts])
    centroids, spread, start = np.empty((len(cards), encoder.dimensions), np.float32), [vectors[:0]], 0
    for row, card in enumerate(cards):
        own = vectors[start : (start := start + len(card.texts))]
        centroids[row] = _NAME_WEIGHT * own[0] + _DESCRIPTION_WEIGHT * own[1] + own[2:].sum(axis=0)
        if card.examples:
            spread.append(own[1:] - own[1:].mean(axis=0))
    return Embedded(encoder, unit_rows(centroids), np.concatenate(spread))


class _Meaning:
    """Cosine, after shrinking the directions in which one tool's examples differ among themselves.

    "Delete the billing bot" and "delete the travel bot" show that the topic says little about the tool.
    """

    def __init__(self, embedded: Embedded) -> None:
        self._encoder = embedded.encoder
        keep_to_one_core()
        _, strengths, self._axes = np.linalg.svd(embedded.spread, full_matrices=False)
        variances = strengths**2
        floor = _SPREAD_FLOOR * variances.sum() / embedded.encoder.dimensions + 1e-9
        self._shrink = 1 - np.sqrt(floor / (variances + floor))
        centroids = embedded.centroids
        self._tools = unit_rows(centroids - (centroids @ self._axes.T * self._shrink) @ self._axes)

    def scores(self, query: str) -> Scores:
        # Products this small cost more in waking the BLAS threads than in arithmetic.
        vector = self._encoder.encode([query])[0]
        vector -= np.einsum("i,ij->j", np.einsum("ij,j->i", self._axes, vector) * self._shrink, self._axes)
        scores: Scores = np.einsum("ij,j->i", self._tools, unit_rows(vector[None])[0])
        return scores


class Index:
    def __init__(self, cards: Sequence[Card], embedded: Embedded | None = None) -> None:
        self._meaning = _Meaning(embedded) if embedded else None
        counted = [count_terms(_bytes(" ".join(card.texts))) for card in cards]
        self._bm25 = Bm25(np.array([counts.total() for counts in counted], np.float64))
        postings = [
            (term, row, count) for row, counts in enumerate(counted) for term, count in counts.items()
        ]
        self._terms, self._rows, self._counts = np.array(postings, np.int64).reshape(-1, 3).T.copy()

    def scores(self, query: str) -> Scores:
        """One for each tool, in the order of the cards. Blocks."""
        keywords = self.keyword_scores(query)
        if self._meaning is None:
            return keywords
        return self._meaning.scores(query) + np.float32(_KEYWORD_WEIGHT) * keywords

    def keyword_scores(self, query: str) -> Scores:
        wanted = np.array(sorted(count_terms(_bytes(query[:MAX_QUERY_CHARS]))), np.int64)
        places, term = matching(self._terms, wanted)
        idf = self._bm25.idf(np.bincount(term))[term]
        return self._bm25.scores(self._rows[places], self._counts[places], idf).astype(np.float32)


def best_first(scores: Scores) -> list[int]:
    return list(np.argsort(-scores, kind="stable").tolist())


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
