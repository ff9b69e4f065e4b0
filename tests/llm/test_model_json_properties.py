import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from tests.properties import assert_storable, quick, sentences, soup
from turnout.core.errors import Invalid
from turnout.llm.json_replies import parse_reply

WRAPPINGS = ["@", "```json\n@\n```", 'Not {"a": 1} but @.', '<think>{"cause": "x", "files": []}</think>@']


class Answer(BaseModel):
    cause: str
    files: list[str] = []


@quick
@given(soup("{", "}", "```", "</think>"), st.lists(sentences, max_size=2), st.sampled_from(WRAPPINGS))
def test_an_answer_is_found_whatever_it_holds_and_is_wrapped_in(cause, files, wrapping):
    answer = Answer(cause=cause, files=files)
    assert parse_reply(wrapping.replace("@", json.dumps(answer.model_dump())), Answer) == answer


@quick
@given(soup('{"cause": "', '"}', "{", "}", "[", r"\ud83d", "{'", "<think>", '{"cause": "a"}', "9" * 5000))
def test_any_reply_is_storable_or_invalid(reply):
    with suppress(Invalid):
        assert_storable(parse_reply(reply, Answer).model_dump())
