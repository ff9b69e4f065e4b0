"""What the property tests of our parsers share."""

import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=400,
    suppress_health_check=[HealthCheck.too_slow],
)

HALF_AN_EMOJI = "\ud83d"
ODD = ["\n", "\r\n", "\r", " ", "\t", "\0", "\x0c", "\u2028", "\ufeff", "é", "長", "😀", '"', "\\", "٣"]

words = st.sampled_from(["cart", "total", "Invoice", "naïve", "請求", "x1"])
sentences = st.lists(words, min_size=1, max_size=4).map(" ".join)


def soup(*pieces, max_size=12):
    """A format's own tokens in any order, which reach further into a parser than random text does."""
    return st.lists(st.sampled_from(pieces) | st.sampled_from([*pieces, *ODD]), max_size=max_size).map(
        "".join
    )


def any_json(*names):
    """JSON of any shape, whose keys and strings are mostly those that the parser looks for."""
    keys = st.sampled_from([*names, ""])
    return st.recursive(
        keys | st.sampled_from([None, True, 0, -1, 10**30, 1.5, " ", "\0", HALF_AN_EMOJI]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=8,
    )


def assert_storable(value):
    """It is strict JSON in UTF-8, as a database, a page and Temporal all need."""
    assert json.loads(json.dumps(value, ensure_ascii=False, allow_nan=False).encode()) == value
