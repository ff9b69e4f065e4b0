"""Text as search terms: each identifier whole and in its parts, stemmed, and hashed to 32 bits."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from zlib import crc32

# Bytes above ASCII count as letters, so words in any script are terms too.
_WORDS_ONLY = bytes(b if b > 127 or chr(b).isalnum() or b == ord("_") else ord(" ") for b in range(256))
_PART = re.compile(rb"[A-Z]+(?![a-z])|[A-Z]?[a-z\x80-\xff]+")
_ENDINGS = (b"ations", b"ation", b"ings", b"ing", b"ions", b"ion", b"ers", b"er", b"ed", b"es", b"s", b"e")
_STOP_WORDS = frozenset(
    b"""a an and are as at be been but by can could did do does for from had has have how i if in into is it
    its me my no not of on or our should so that the their them then there these they this to was we were
    what when where which while who why will with would you your self def""".split()
)
_LONGEST_WORD = 100


def count_terms(text: bytes) -> Counter[int]:
    return Counter(chain.from_iterable(map(terms_of, text.translate(_WORDS_ONLY).split())))


def phrases(text: bytes) -> Iterator[tuple[bytes, ...]]:
    """Every run of four words, which is long enough not to recur by chance."""
    words = text.translate(_WORDS_ONLY).lower().split()
    return zip(words, words[1:], words[2:], words[3:], strict=False)


@lru_cache(maxsize=100_000)
def terms_of(word: bytes) -> tuple[int, ...]:
    """Those of its parts, and last that of the whole."""
    if len(word) > _LONGEST_WORD:
        return ()
    parts = [part.lower() for part in _PART.findall(word)]
    terms = [_stem(part) for part in parts if len(part) > 1 and part not in _STOP_WORDS]
    whole = word.lower().replace(b"_", b"")
    if parts != [whole] and len(whole) > 2:
        terms.append(_stem(whole))
    return tuple(map(crc32, terms))


def _stem(word: bytes) -> bytes:
    if word.endswith((b"ies", b"ied")) and len(word) > 4:
        return word[:-3] + b"y"
    if word.endswith(b"ss"):
        return word
    for ending in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word[: -len(ending)] + (b"at" if ending.startswith(b"at") else b"")
    return word
