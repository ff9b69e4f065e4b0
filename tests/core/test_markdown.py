import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from turnout.core import markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HARMLESS = {"paragraph", "bullet_list", "ordered_list", "list_item", "inline", "text", "softbreak", "fence"}
# What GitHub acts on in rendered text outside code.
LIVE = re.compile(r"(?<![a-z0-9])@\w|#\d|gh-\d|https?://\w|www\.\w", re.IGNORECASE)
CLOSING = re.compile(r"\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+(\S+/\S+)?#\d", re.IGNORECASE)

PIECES = [
    *"`\\\n\r\t @#1a_*[]()<>!&|-=:~$.",
    *["```", "~~~", "\n\n", "    ", "- ", "1. ", "@team", "&#64;", "&commat;", "fixes #12", "GH-3", "---"],
    *["<b>", "<!--", "[a](b)", "![a](b)", "[a]: b", "https://example.com/a", "www.example.com", "`@a`", "\0"],
]
untrusted = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def tokens(source):
    return [token for parent in PARSER.parse(source) for token in (parent, *(parent.children or []))]


def shown(source):
    return PARSER.render(source).replace("\N{ZERO WIDTH SPACE}", "")


def assert_inert(source, *also):
    found = tokens(source)
    assert {re.sub("_(open|close)$", "", token.type) for token in found} <= {*HARMLESS, "code_inline", *also}
    assert not any(LIVE.search(token.content) for token in found if token.type == "text")


@quick
@given(untrusted, untrusted)
def test_nothing_in_text_takes_effect_or_reaches_what_follows(first, second):
    source = f"Cause: {markdown.text(first)}\n\n{markdown.text(second)}\n\nEnd"
    assert_inert(source)
    assert not CLOSING.search(source)
    assert shown(source).endswith("<p>End</p>\n")


@quick
@given(untrusted)
def test_headings_and_links_hold_only_text(s):
    assert_inert(markdown.heading(s), "heading")
    assert len(PARSER.parse(markdown.heading(s))) == 3
    source = markdown.link(s, f"https://example.com/{s}")
    assert_inert(source, "link")
    [opening] = [token for token in tokens(source) if token.type == "link_open"]
    assert opening.attrs["href"].startswith("https://example.com/")


@quick
@given(untrusted, untrusted)
def test_a_block_cannot_be_ended_from_inside(s, language):
    assert [token.type for token in PARSER.parse(markdown.block(s, language))] == ["fence"]


def test_a_block_shows_its_text_exactly():
    assert markdown.block("@a\n```\n  #1\n", "diff") == "````diff\n@a\n```\n  #1\n````"


@pytest.mark.parametrize(
    "s", ["The cart_total is off by 1.5 (see line 3).", "Call `f(*a, **k)`:\n\n- one\n- two\n\n1. a\n2. b"]
)
def test_ordinary_text_is_unchanged(s):
    assert markdown.text(s) == markdown.defuse(s) == s


@pytest.mark.parametrize(
    ("s", "html"),
    [
        ("@ops: __init__.py fixes #12", "<p>@ops: __init__.py fixes #12</p>\n"),
        ("a <b> &amp; c", "<p>a &lt;b&gt; &amp;amp; c</p>\n"),
        ("See https://example.com/a_b.", "<p>See <code>https://example.com/a_b</code>.</p>\n"),
        (
            "So:\r\n```py\r\n  a < b\r\n```\r\nDone",
            "<p>So:</p>\n<pre><code>  a &lt; b\n</code></pre>\n<p>Done</p>\n",
        ),
    ],
)
def test_text_reads_as_it_was_typed(s, html):
    assert shown(markdown.text(s)) == html


@pytest.mark.parametrize("s", ["www. a", "http://\N{NO-BREAK SPACE}a"])
def test_the_stump_of_a_url_is_not_left_to_be_linked(s):
    assert not re.search(r"www\.|://", markdown.text(s))


def test_only_web_addresses_are_linked():
    assert markdown.link("A-1", "https://example.com/a b)") == "[A-1](https://example.com/a%20b%29)"
    assert markdown.link("A-1", "javascript:alert(1)") == "A-1"


@pytest.mark.parametrize(
    "s",
    [
        "@ops",
        "(@acme/ops)",
        "Fixes #1",
        "CLOSED: a/b.js#2",
        "fix GH-3",
        "resolve https://example.com/a/b/issues/4",
    ],
)
def test_defuse_breaks_mentions_and_closing_keywords_invisibly(s):
    assert markdown.defuse(s) != s
    assert markdown.defuse(s).replace("\N{ZERO WIDTH SPACE}", "") == s
    assert markdown.defuse(markdown.defuse(s)) == markdown.defuse(s)


def test_defuse_leaves_the_rest():
    title = "Fix A-1: mail to ops@example.com fails on <b> in #12"
    assert markdown.defuse(title) == title


def test_a_cut_exposes_nothing_that_was_in_code():
    body = markdown.text("a `@ops and more` " * 100)
    for limit in range(100, 120):
        assert len(markdown.cut(body, limit)) <= limit
        assert_inert(markdown.cut(body, limit))
