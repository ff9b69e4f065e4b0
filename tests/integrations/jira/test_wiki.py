import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnout.integrations.jira import wiki

GAP = "\N{ZERO WIDTH SPACE}"
PIECES = [*"[]{}*!|\\_-#:) \n\ra😀", "{noformat}", "{NoFormat:x}", "h1. ", "[~admin]", "https://a.example/"]
hostile = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
seeded = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    "plain",
    [
        "PILOT-12: apply_discount() in src/cart.py is off by one - why?",
        r"C:\Users\me, turnout:plan:1, issue #7",
        "See https://git.example/shop/-/blob/_main?a=1#L2 for more",
    ],
)
def test_ordinary_text_is_left_alone(plain):
    assert wiki.text(plain) == plain


@pytest.mark.parametrize(
    ("given_text", "markup"),
    [
        ("[~accountid:1]", r"\[\~accountid:1\]"),
        ("!a.png!", r"\!a.png\!"),
        ("{code}*x*", r"\{code\}\*x\*"),
        ("__init__.py", r"\_\_init_\_.py"),
        ("f(x) ??", r"f\(x) \?\?"),
        ("a\r# one\n  - two\n----", "a\n\\# one\n  \\- two\n\\-\\-\\-\\-"),
        ("h1. Big\n bq. Said", f"{GAP}h1. Big\n {GAP}bq. Said"),
        ("\\[~admin]", f"\\{GAP}\\[\\~admin\\]"),
        ("xs[1:] :)", f"xs\\[1:\\] :{GAP})"),
        ("https://a.example!b.png!", r"https://a.example \!b.png\!"),
    ],
)
def test_markup_is_disarmed(given_text, markup):
    assert wiki.text(given_text) == markup


@seeded
@given(hostile)
def test_text_keeps_its_words_and_leaves_nothing_active(s):
    markup = wiki.text(s)
    assert not re.search(r"(?<!\\)[\[\]{}*!|]|\\\\|\\$|^\s*(h1\.|[#-])", markup, re.MULTILINE)
    assert re.sub(rf"[\s\\{GAP}]", "", markup) == re.sub(r"[\s\\]", "", s)


def test_a_heading_is_one_line():
    assert wiki.heading("Plan\n*now*") == r"h3. Plan \*now\*"


def test_a_link_has_one_label_and_one_web_target():
    assert wiki.link("PR #7", "https://a.example/pull/7") == "[PR #7|https://a.example/pull/7]"
    assert wiki.link("a|b]\n[c", "https://a.example/]|x y") == "[a/b) (c|https://a.example/%5D%7Cx%20y]"
    assert "!" not in wiki.link("!a.png!", "https://a.example/!")
    assert wiki.link("Hello", "~admin") == r"Hello (\~admin)"


@seeded
@given(hostile, st.integers(100, 200))
def test_shortened_markup_fits_and_keeps_the_last_line(words, limit):
    short = wiki.shorten("\n".join([wiki.text(words * 5), "marker"]), limit)
    assert len(short.encode("utf-16-le")) <= 2 * limit
    assert short.endswith("\nmarker")


def test_markup_that_fits_is_not_shortened():
    assert wiki.shorten("x" * 100, 100) == "x" * 100
