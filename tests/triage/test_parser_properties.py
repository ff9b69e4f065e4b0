"""Commands in comments, and ticket files."""

import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import quick, soup
from turnout.core.errors import Invalid
from turnout.triage.command_text import command_in
from turnout.triage.ticket_file import ticket_from_file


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
