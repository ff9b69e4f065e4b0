"""Ranks texts by their words (BM25) and their meaning (cosine) together. Every call blocks."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple
from zlib import crc32

import numpy as np
import snowballstemmer
from pydantic import StringConstraints

from turnout.llm.encoder import Encoder, Vectors

Mode = Literal["hybrid", "semantic", "keyword"]
Query = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]

INDEX_VERSION = 1  # of the stored postings: their layout, and how words become terms
MIN_COSINE = 0.2  # a hybrid search drops texts below this that share no word with the query

_POSTING = np.dtype([("term", "<u4"), ("text", "<u2"), ("count", "<u2")])
_STORED_FLOAT = np.dtype("<f2")
_MAX_TOKENS = 256
_K1, _B = 1.2, 0.75
_SIEVE_MASK = 2**20 - 1
_ACCENTS = re.compile("[\u0300-\u036f\u00ad]")
_STOP_WORDS = frozenset(
    [
        "a",
        "about",
        "an",
        "and",
        "are",
        "as",
        "at",
        "be",
        "by",
        "can",
        "do",
        "does",
        "for",
        "from",
        "had",
        "has",
        "have",
        "how",
        "i",
        "if",
        "in",
        "is",
        "it",
        "its",
        "me",
        "much",
        "my",
        "of",
        "on",
        "or",
        "our",
        "s",
        "that",
        "the",
        "their",
        "there",
        "this",
        "to",
        "was",
        "we",
        "were",
        "what",
        "when",
        "where",
        "which",
        "who",
        "why",
        "will",
        "with",
        "you",
        "your",
    ]
)
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]+")  # Chinese and Japanese


class Part(NamedTuple):
    """Some texts as they are stored, such as the passages of one document."""

    size: int
    postings: bytes
    vectors: bytes | None


def postings_of(texts: Iterable[str]) -> bytes:
    entries = ((term, row, count) for row, text in enumerate(texts) for term, count in _terms(text).items())
    return np.fromiter(entries, _POSTING).tobytes()


def vectors_of(encoder: Encoder, texts: Sequence[str]) -> bytes:
    return encoder.encode(texts, max_tokens=_MAX_TOKENS).astype(_STORED_FLOAT).tobytes()


def _terms(text: str) -> Counter[int]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    plain = _UNSPACED.sub(lambda run: "".join(f" {run[0][at : at + 2]} " for at in range(len(run[0]))), plain)
    return Counter(_term(word) for word in re.findall(r"[^\W_]+", plain) if word not in _STOP_WORDS)


@lru_cache(maxsize=100_000)
def _term(word: str) -> int:
    return crc32(snowballstemmer.stemmer("english").stemWord(word[:100]).encode())  # one is not thread-safe


class Ranking:
    """Flat arrays, scanned whole: exact, and with no structure to keep up to date."""

    def __init__(self, parts: Sequence[Part], dimensions: int) -> None:
        self._starts = np.cumsum([0, *(part.size for part in parts)])
        self.size = int(self._starts[-1])
        postings = np.frombuffer(b"".join(part.postings for part in parts), _POSTING)
        per_part = [len(part.postings) // _POSTING.itemsize for part in parts]
        self._terms = postings["term"].copy()
        self._counts = postings["count"].copy()
        self._rows = np.repeat(self._starts[:-1].astype(np.int32), per_part) + postings["text"]
        lengths = np.bincount(self._rows, self._counts, self.size)
        self._damping = _K1 * (1 - _B + _B * lengths * self.size / max(lengths.sum(), 1))
        self._vectors = np.zeros((self.size, dimensions), np.float32)
        self._embedded = np.zeros(self.size, np.bool_)
        for start, part in zip(self._starts, parts, strict=False):
            if part.vectors:
                rows = slice(start, start + part.size)
                self._vectors[rows] = np.frombuffer(part.vectors, _STORED_FLOAT).reshape(part.size, -1)
                self._embedded[rows] = True

    def best(
        self, query: str, vector: Vectors | None, mode: Mode, limit: int, *, only: int | None = None
    ) -> list[tuple[int, int, float]]:
        """Part, text within it, and a score up to 1. Texts with no vector are judged by their words."""
        scores = words = self._word_scores(query)
        if vector is not None:
            meaning = self._vectors @ vector
            if mode == "semantic":
                mixed = meaning
            else:
                mixed = np.where((meaning >= MIN_COSINE) | (words > 0), (meaning.clip(0) + words) / 2, 0)
            scores = np.where(self._embedded, mixed, words)
        rows = np.flatnonzero(scores > 0)
        if only is not None:
            rows = rows[(rows >= self._starts[only]) & (rows < self._starts[only + 1])]
        rows = rows[np.argsort(-scores[rows], kind="stable")[:limit]]
        parts = np.searchsorted(self._starts, rows, side="right") - 1
        return [
            (int(part), int(row - self._starts[part]), round(float(scores[row]), 4))
            for part, row in zip(parts, rows, strict=True)
        ]

    def _word_scores(self, query: str) -> np.ndarray:
        """BM25 as a share of the most that this query could score, which makes it comparable to a cosine."""
        wanted = np.array(sorted(_terms(query)), np.uint32)
        sieve = np.zeros(_SIEVE_MASK + 1, np.bool_)
        sieve[wanted & _SIEVE_MASK] = True
        places = np.flatnonzero(sieve[self._terms & _SIEVE_MASK])
        places = places[np.isin(self._terms[places], wanted)]
        if not len(places):
            return np.zeros(self.size)
        term = np.searchsorted(wanted, self._terms[places])
        rows, counts = self._rows[places], self._counts[places]
        holders = np.bincount(term, minlength=len(wanted))
        rarity = np.log1p((self.size - holders + 0.5) / (holders + 0.5))
        gains = rarity[term] / rarity.sum() * counts / (counts + self._damping[rows])
        return np.bincount(rows, gains, self.size)
