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

from turnout.core.bm25 import Bm25, matching
from turnout.llm.encoder import Encoder, Vectors

Mode = Literal["hybrid", "semantic", "keyword"]
Query = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]

INDEX_VERSION = 1  # of the stored postings: their layout, and how words become terms
MIN_COSINE = 0.2  # a hybrid search drops texts below this that share no word with the query

_POSTING = np.dtype([("term", "<u4"), ("text", "<u2"), ("count", "<u2")])
_STORED_FLOAT = np.dtype("<f2")
_MAX_TOKENS = 256
_ACCENTS = re.compile("[\u0300-\u036f\u00ad]")
_STOP_WORDS = frozenset(
    """a about an and are as at be by can do does for from had has have how i if in is
    it its me much my of on or our s that the their there this to was we were what
    when where which who why will with you your""".split()  # noqa: SIM905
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
        self._bm25 = Bm25(np.bincount(self._rows, self._counts, self.size).astype(np.float64))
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
        places, term = matching(self._terms, wanted)
        idf = self._bm25.idf(np.bincount(term, minlength=len(wanted)))
        return self._bm25.scores(self._rows[places], self._counts[places], idf[term] / idf.sum())
