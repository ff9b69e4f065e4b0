"""How alike two messages are, by meaning and by spelling: the kernel of the regression.

Stored classifiers depend on every number here, so a change needs a new format version.
"""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from turnout.routing.alike import normalise

Matrix = NDArray[np.float32]

BUCKETS = 1 << 16
_SPELLING_SHARE = 0.28
_SHARPNESS = 2.5
_MAX_CHARACTERS = 256
_BLOCK = 512
_NGRAM_LENGTHS = (3, 4, 5)
_WORD = re.compile(r"\w+|\?")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def by_meaning(cosines: Matrix) -> Matrix:
    """Overwrites `cosines`. Unrelated texts get 0, so a message like no example scores for no route."""
    cosines *= _SHARPNESS
    np.exp(cosines, out=cosines)
    cosines -= 1
    cosines *= (1 - _SPELLING_SHARE) / float(np.expm1(_SHARPNESS))
    return cosines


def ngrams(text: str) -> NDArray[np.uint16]:
    """The buckets of the text's character n-grams, words and word pairs: details that an encoder loses."""
    padded = f" {normalise(text)[:_MAX_CHARACTERS]} "
    codes = np.frombuffer(padded.encode("utf-32-le", errors="replace"), "<u4").astype(np.uint64)
    hashes = codes * _MULTIPLIER
    found: list[NDArray[np.integer]] = []
    for length in range(2, max(_NGRAM_LENGTHS) + 1):
        hashes = (hashes[:-1] ^ (hashes[:-1] >> 29) ^ codes[length - 1 :]) * _MULTIPLIER
        if length in _NGRAM_LENGTHS:
            found.append(hashes >> 48)
    words = [word.encode() for word in _WORD.findall(padded)]
    checksums = np.array([zlib.crc32(term) for term in (*words, *map(b" ".join, pairwise(words)))], np.uint32)
    # Both halves of each checksum count, or the far more numerous n-grams would drown the words.
    found += [checksums >> 16, checksums & 0xFFFF]
    return np.unique(np.concatenate(found).astype(np.uint16))


def spellings_of(texts: Iterable[str]) -> csr_array:
    rows = [ngrams(text) for text in texts]
    return spellings(np.concatenate(rows), np.array([len(row) for row in rows]))


def spellings(buckets: NDArray[np.uint16], counts: NDArray[np.integer]) -> csr_array:
    """A row for each text. The product of two rows is their likeness by spelling."""
    values = bucket_value(counts)
    starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    return csr_array((np.repeat(values, counts), buckets.astype(np.int32), starts), (len(counts), BUCKETS))


def bucket_value(counts: NDArray[np.integer] | int) -> Matrix:
    """What each bucket weighs in a text that fills `counts` of them."""
    return np.asarray(np.sqrt(_SPELLING_SHARE / np.maximum(counts, 1)), np.float32)


@dataclass(frozen=True)
class Texts:
    """All that the kernel needs of some texts."""

    vectors: Matrix
    spellings: csr_array

    @classmethod
    def of(cls, texts: Iterable[str], vectors: Matrix) -> Self:
        # Rounded as they will be stored, so that every process gives the same answers.
        return cls(vectors.astype(np.float16).astype(np.float32), spellings_of(texts))

    def likeness(self, others: "Texts | None" = None) -> Matrix:
        """A row for each of these, and a column for each of the others, or of these."""
        others = others or self
        likeness = by_meaning(self.vectors @ others.vectors.T)
        add_by_spelling(likeness, self.spellings, others.spellings)
        return likeness


def add_by_spelling(likeness: Matrix, rows: csr_array, columns: csr_array) -> None:
    by_bucket = columns.T.tocsr()
    for start in range(0, len(likeness), _BLOCK):
        block = slice(start, min(start + _BLOCK, len(likeness)))
        likeness[block] += (rows[block] @ by_bucket).toarray()


def by_spelling(rows: csr_array, text: str) -> Matrix:
    buckets, spelling = ngrams(text), np.zeros(BUCKETS, np.float32)
    spelling[buckets] = bucket_value(len(buckets))
    return np.asarray(rows @ spelling)
