import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from slack_sdk.models.blocks import Block

from tests.properties import quick
from turnout.core.roles.channel import Button, Post
from turnout.core.roles.comment import Link, Paragraph
from turnout.integrations.slack import markup, messages

PIECES = [
    *(
        "<!channel>",
        "<@U1>",
        "<https://a.example|b>",
        "[x](https://a.example/?a&b)",
        "![x](http://a.example)",
    ),
    *(
        "&lt;!here&gt;",
        "&#60;!here&#62;",
        "@here",
        "`",
        "```",
        "\n",
        "\n\n",
        "- ",
        "> ",
        "| a | b |\n|-|-|\n",
    ),
    *("**", "# ", " ", "漢" * 700, "&" * 700, "word " * 400),
]
HOSTILE = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join)


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("# A **b**\n**c** *d* ~~e~~ `a<b`", "*A b*\n\n*c* _d_ ~e~ `a&lt;b`"),
        ("3. a\n   - b\n4. c", "3. a\n    • b\n4. c"),
        ("> a\n> b", "> a\n> b"),
        ("```python\nif a < b & c:\n```", "```\nif a &lt; b &amp; c:\n```"),
        ("| a | bb |\n|-|-|\n| **ccc** | d |", "```\na    bb\nccc  d\n```"),
        ("[bank.example](https://evil.example/?a&b)", "bank.example (`https://evil.example/?a&amp;b`)"),
        (
            "See https://a.example/x_y, or <https://b.example>.",
            "See `https://a.example/x_y`, or `https://b.example`.",
        ),
        ("<!here> <@U1> @channel", "&lt;!here&gt; &lt;@U1&gt; @\N{ZERO WIDTH SPACE}channel"),
    ],
)
def test_markdown_becomes_mrkdwn(markdown, mrkdwn):
    assert markup.from_markdown(markdown) == mrkdwn


def test_slacks_markup_is_read_as_it_was_typed():
    typed = "<#C1|bugs> <@U1> <!here> <http://a.io|a.io> <https://b.io/?a&amp;b|docs>"
    typed += " <mailto:a@b.io|a@b.io> &amp;lt;"
    assert markup.as_plain(typed) == "#bugs @U1 @here a.io docs (https://b.io/?a&b) a@b.io &lt;"


@quick
@given(HOSTILE, HOSTILE, st.integers(0, 8))
def test_no_text_pings_links_or_passes_a_limit(text, other, buttons):
    post = Post("A<b>", text, [Paragraph(other, "Why")], [f"a{other}"], [Button(f"b{other}", "go")] * buttons)
    for part in messages.of(post):
        assert "<" not in str(part) and 0 < len(part["text"]) <= 4000
        for block in Block.parse_all(part["blocks"]):
            block.validate_json()
        assert str(part).count("'mrkdwn'") == str(part).count("'verbatim': True")


def test_a_split_keeps_code_as_code_and_a_link_whole():
    lines = [f"line {number}" for number in range(700)]
    post = Post(markdown="```\n" + "\n".join(lines) + "\n```")
    texts = [part["text"] for part in messages.of(post)]
    assert len(texts) == 3 and all(re.fullmatch(r"```\n[^`]+\n```", each) for each in texts)
    assert re.findall(r"line \d+", "".join(texts)) == lines

    linked = Post(
        blocks=[Paragraph("x" * 2860), Link("See", "a long label of some words", "https://a.example/b")]
    )
    assert any(
        "<https://a.example/b|a long label of some words>" in part["text"] for part in messages.of(linked)
    )


def test_a_secret_that_slack_has_made_a_link_of_is_masked():
    sent = (
        "<@U1> is 1 &lt; 2 in postgres://app:<mailto:s3cr3tpw9@db.example.com|s3cr3tpw9@db.example.com>/prod"
    )
    assert (
        markup.without_secrets(sent) == "<@U1> is 1 &lt; 2 in postgres://app:[REDACTED]@db.example.com/prod"
    )
