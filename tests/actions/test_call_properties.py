import json
from contextlib import suppress
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from tests.properties import HALF_AN_EMOJI, assert_storable, quick, sentences, soup, words
from turnout.agents.tools import arguments
from turnout.core.errors import Invalid
from turnout.llm.messages import ToolCall, ToolSpec
from turnout.llm.text_calls import TAG, Sieve, as_text, defused, split

FIND = [ToolSpec(name="find", description="Find.", parameters={})]
END = "</tool_call>"
replies = soup(
    TAG, END, "<", "<tool", "_call>", "```json", "```", '{"name": "find"}', "{", "Hi", HALF_AN_EMOJI
)
given_arguments = st.dictionaries(words, soup("<", "}", "```", TAG, END, max_size=4), max_size=2)


@quick
@given(sentences, st.lists(given_arguments, min_size=1, max_size=3))
def test_calls_written_as_text_are_read_back(said, calls):
    written = (as_text(ToolCall(id="", name="find", arguments=json.dumps(each))) for each in calls)
    text, read = split(said + "\n".join(written), FIND)
    assert (text, [(call.name, arguments.parse(call.arguments)) for call in read]) == (
        said,
        [("find", each) for each in calls],
    )


@quick
@given(replies, st.sets(st.integers(0, 60), max_size=12))
def test_however_a_reply_is_cut_only_the_start_of_its_text_is_streamed(reply, cuts):
    sieve = Sieve(FIND)
    *_, shown = (sieve.sift(reply[start:end]) for start, end in pairwise([0, *sorted(cuts), None]))
    assert split(reply, FIND)[0].startswith(shown)


@quick
@given(replies)
def test_a_quoted_document_makes_no_call(document):
    quote = f"It says: {defused(document)}"
    assert split(quote, FIND) == (quote, [])


@quick
@given(soup("[", "]", "1", "1e999", "-", "NaN", r'"\ud83d"', f'"{HALF_AN_EMOJI}"', "9" * 5000, max_size=3))
def test_any_arguments_are_storable_or_invalid(value):
    with suppress(Invalid):
        assert_storable(arguments.parse(f'{{"limit": {value}}}'))
