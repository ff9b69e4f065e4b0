import json

import pytest

from turnout.core.errors import Malformed, TooLarge
from turnout.core.loose_json import parse_json


def test_an_object_is_read_with_or_without_a_byte_order_mark():
    payload = {"summary": "Größe 🛒", "values": [1, 2.5, None, True, {"text": "[[[[[["}]}
    for encoding in ("utf-8", "utf-8-sig"):
        assert parse_json(json.dumps(payload, ensure_ascii=False).encode(encoding), max_depth=3) == payload


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"a": 1,}', "line 1 column"),
        (b'{"a": "\xff"}', "not UTF-8"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b'{"a": NaN}', "NaN"),
        (b'{"a": [-Infinity]}', "infinite"),
        (b'{"a": 1e999}', "infinite"),
        pytest.param(b'{"a": ' + b"9" * 5000 + b"}", "too many digits", id="long number"),
        (b"[]", "must be a JSON object"),
        (b"null", "must be a JSON object"),
    ],
)
def test_a_malformed_body_is_refused_with_the_cause(body, cause):
    with pytest.raises(Malformed, match=cause):
        parse_json(body, max_depth=10)


@pytest.mark.parametrize("depth", [11, 900, 200_000])
def test_nesting_past_the_limit_is_too_large(depth):
    assert parse_json(b'{"a":' * 10 + b"1" + b"}" * 10, max_depth=10)
    with pytest.raises(TooLarge, match="10 levels"):
        parse_json(b'{"a":' * depth + b"1" + b"}" * depth, max_depth=10)


def test_what_cannot_be_stored_is_replaced():
    body = rb'{"k\u0000": ["a\u0000b", "\ud83d", "\ud83d\uded2", "\\u0000"]}'
    assert parse_json(body, max_depth=2) == {"k\ufffd": ["a\ufffdb", "\ufffd", "🛒", r"\u0000"]}
