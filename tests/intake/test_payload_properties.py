import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from tests.properties import HALF_AN_EMOJI, any_json, assert_storable, quick, sentences, soup
from turnout.core.adf import adf_to_text
from turnout.core.errors import Invalid
from turnout.core.loose_json import parse_json
from turnout.core.roles.feed import event_key

CONTAINERS = ["paragraph", "bulletList", "orderedList", "listItem", "tableRow", "codeBlock", "expand", "new"]
documents = st.recursive(
    sentences.map(lambda text: {"type": "text", "text": f"<{text}>"}),
    lambda inner: st.fixed_dictionaries(
        {"type": st.sampled_from(CONTAINERS), "content": st.lists(inner, max_size=3)}
    ),
    max_leaves=6,
)


@quick
@given(any_json("issue", "key"), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_a_body_changes_only_where_it_could_not_be_stored(value, encoding):
    body = json.dumps({"value": value})
    mended = body.replace(r"\u0000", r"\ufffd").replace(json.dumps(HALF_AN_EMOJI), r'"\ufffd"')
    assert parse_json(body.encode(encoding), max_depth=100) == json.loads(mended)


@quick
@given(soup("[", "]", "{", "}", ",", '"a":', "1", "1e999", "NaN", r'"\ud800"', "9" * 5000, max_size=3))
def test_any_body_is_storable_or_invalid(value):
    with suppress(Invalid):
        assert_storable(parse_json(f'{{"a": {value}}}'.encode(), max_depth=3))


@quick
@given(any_json("a", "b", "c"), any_json("a", "b", "c"))
def test_events_share_a_key_only_if_they_are_the_same(one, other):
    in_order = json.dumps(one, sort_keys=True)
    assert event_key("jira", one) == event_key("jira", json.loads(in_order))
    is_same = in_order == json.dumps(other, sort_keys=True)
    assert (event_key("jira", one) == event_key("jira", other)) == is_same


def texts_of(node):
    return [node["text"]] if "text" in node else [text for each in node["content"] for text in texts_of(each)]


@quick
@given(documents)
def test_adf_keeps_each_text_once_and_in_order(document):
    found = [f"<{part.partition('>')[0]}>" for part in adf_to_text(document).split("<")[1:]]
    assert found == texts_of(document)


@quick
@given(
    st.sampled_from([*CONTAINERS, "text", "date", "mention", "media", "taskItem"]),
    any_json("type", "text", "content", "attrs", "timestamp", "href", "date"),
)
def test_misshapen_adf_gives_text_that_can_be_stored(kind, value):
    attributes = dict.fromkeys(["timestamp", "text", "language", "title"], value)
    text = adf_to_text({"type": kind, "attrs": attributes, "text": value, "marks": value, "content": value})
    assert "\0" not in text
    assert_storable(text)
