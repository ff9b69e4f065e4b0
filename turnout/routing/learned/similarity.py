"""How alike two messages are, by meaning and by spelling: the kernel of the regression.

Stored classifiers depend on every number here, so a change needs a new format version.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from turnout.routing.alike import normalise

Matrix = NDArray[np.float32]

BUCKETS = 1 << 16
_SPELLING_SHARE = 0.27
_SHARPNESS = 2.5
_MAX_CHARACTERS = 256
_NGRAM_LENGTHS = (3, 4, 5)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def by_meaning(cosines: Matrix) -> Matrix:
    """Overwrites `cosines`. Unrelated texts get 0, so a message like no example scores for no route."""
    cosines *= _SHARPNESS
    np.exp(cosines, out=cosines)
    cosines -= 1
    cosines *= (1 - _SPELLING_SHARE) / float(np.expm1(_SHARPNESS))
    return cosines


def ngrams(text: str) -> NDArray[np.uint16]:
    """The buckets of the text's character n-grams, which catch the names and codes that an encoder blurs."""
    padded = f" {normalise(text)[:_MAX_CHARACTERS]} "
    codes = np.frombuffer(padded.encode("utf-32-le", errors="replace"), "<u4").astype(np.uint64)
    hashes, found = codes * _MULTIPLIER, []
    for length in range(2, max(_NGRAM_LENGTHS) + 1):
        hashes = (hashes[:-1] ^ (hashes[:-1] >> 29) ^ codes[length - 1 :]) * _MULTIPLIER
        if length in _NGRAM_LENGTHS:
            found.append(hashes >> 48)
    return np.unique(np.concatenate(found).astype(np.uint16))


def spellings_of(texts: Iterable[str]) -> csr_array:
    rows = [ngrams(text) for text in texts]
    return spellings(np.concatenate(rows), np.array([len(row) for row in rows]))


def spellings(buckets: NDArray[np.uint16], counts: NDArray[np.integer]) -> csr_array:
    """A row for each text. The product of two rows is their likeness by spelling."""
    values = np.sqrt(_SPELLING_SHARE / np.maximum(counts, 1)).astype(np.float32)
    starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    return csr_array((np.repeat(values, counts), buckets.astype(np.int32), starts), (len(counts), BUCKETS))


@cache
def keep_to_one_core() -> None:
    """For the whole process: left alone, BLAS spins on every core and starves the requests."""
    threadpool_limits(1, "blas")
