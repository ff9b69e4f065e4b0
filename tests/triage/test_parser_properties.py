"""The fix loop's actions, commands in comments, and ticket files."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import any_json, assert_storable, quick, sentences, soup
from turnout.code.reply import ReplyReader
from turnout.core.errors import Invalid
from turnout.llm.messages import Completion, ToolCall
from turnout.triage.commands import command_in
from turnout.triage.fixing.actions import COMMANDS, MAX_ACTIONS, REQUIRED, edit_text, turn_of
from turnout.triage.fixing.progress import Action
from turnout.triage.ticket_file import ticket_from_file

WORDS = ["FIND", "READ", "TEST", "NO TEST", "DONE", "CANNOT REPRODUCE", "NOT CODE"]
LINES = ["{}: {}", "**{}:** {}", "- `{}: {}`", "> {}: {}\r"]
code_lines = st.lists(
    st.sampled_from(["x = 1", "    y", "```", "s = 'a\u2028b'", "s = 'a\x85b'"]), min_size=1, max_size=3
)


def turn(text="", calls=()):
    return turn_of(Completion(text=text, tool_calls=calls, input_tokens=0, output_tokens=0, truncated=False))


@quick
@given(st.lists(st.tuples(st.sampled_from(WORDS), sentences), max_size=10), st.sampled_from(LINES))
def test_written_actions_are_read_in_order_and_recited_instructions_are_not(wanted, form):
    actions = turn("\n".join([COMMANDS, *(form.format(*each) for each in wanted)])).actions
    read = [(each.name.upper().replace("_", " "), *each.arguments.values()) for each in actions]
    assert read == wanted[:MAX_ACTIONS]


@quick
@given(soup(*WORDS, "ASK", ":", "\n", "**", "```", "<<<<<<< SEARCH", "<think>", "</think>", "cart"))
def test_any_text_gives_only_known_actions_with_their_arguments(text):
    for action in turn(text).actions:
        assert list(action.arguments) == ([] if action.name == "edit" else REQUIRED[action.name])


@quick
@given(any_json("path", "code", "ab").map(json.dumps) | soup("{", "}", "[", '"path":', "1e999"))
def test_any_tool_call_can_be_stored(written):
    assert_storable(turn(calls=[ToolCall(id="1", name="edit", arguments=written)]).model_dump())


@quick
@given(code_lines, code_lines)
def test_an_edit_by_tool_call_keeps_its_lines(old, new):
    action = Action(name="edit", arguments={"path": "shop.py", "old": "\n".join(old), "code": "\n".join(new)})
    (edit,) = ReplyReader(lambda path: path == "shop.py").edits(edit_text(action))
    assert (edit.path, edit.search, edit.replace) == ("shop.py", old, new)


@quick
@given(
    st.sampled_from(["approve", "Reject", "RETRY"]),
    st.sampled_from(["@", " \n@:", "*@*", "{{@}}", "`@`,"]),
    soup("cart", "/turnout approve", "*"),
)
def test_a_command_counts_at_the_start_of_a_comment_and_nowhere_else(word, markup, note):
    comment = f"{markup.replace('@', f'/turnout {word}')} {note}"
    assert command_in(comment) == (word.lower(), note.strip())
    assert not any(command_in(quoting + comment) for quoting in ("Say ", "> ", "{quote}", "bq. ", "No.\n"))


@pytest.fixture(scope="module")
def ticket_file(tmp_path_factory):
    return tmp_path_factory.mktemp("ticket") / "a bug (2).md"


@quick
@given(soup("---\n", "title: ", "# ", "cart", "'"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_ticket_file_has_a_summary_of_one_line_or_is_invalid(ticket_file, text, encoding):
    ticket_file.write_bytes(text.encode(encoding))
    with suppress(Invalid):
        ticket = ticket_from_file(ticket_file)
        assert re.fullmatch(r"\S[^\r\n\0]*", ticket.summary)
        assert ticket.key == "a-bug-2"
