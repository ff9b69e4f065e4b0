import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import quick
from turnout.code.edits import replace_once
from turnout.code.guard import why_off_limits
from turnout.code.syntax import new_syntax_error
from turnout.core.errors import Invalid


@quick
@given(st.binary(max_size=30), st.binary(max_size=30))
def test_an_edit_leaves_every_other_byte(before, after):
    assert replace_once("a", before + b"<the old>" + after, "<the old>", "new") == before + b"new" + after


def test_spaces_at_the_ends_of_lines_need_not_be_quoted():
    assert replace_once("a", b"a = 1  \nb = 2\n", "a = 1\nb = 2", "c") == b"c\n"


@pytest.mark.parametrize(
    ("content", "old", "new", "cause"),
    [
        (b"x = 1\ny = 2\nx = 1\n", "x = 1", "", "first at lines 1 and 3"),
        (b"aaa", "aa", "", "more than once"),
        (b"a\n    total = count + 1\n", "total = count+1", "", "line 2:\n    total = count \\+ 1"),
        (b"# caf\xe9\nx = 1\n", "1", "'→'", "cannot hold '→'"),
    ],
)
def test_a_refusal_names_its_cause(content, old, new, cause):
    with pytest.raises(Invalid, match=cause):
        replace_once("a.py", content, old, new)


@pytest.mark.parametrize(
    ("path", "protected", "reason"),
    [
        (".GitHub/workflows/ci.yml", [], "CI configuration"),
        ("services/api/Jenkinsfile", [], "CI configuration"),
        (".git./config", [], "inside .git"),
        ("a/secrets/key.txt", ["secrets/"], "protected by secrets/"),
        ("db/migrations/1.sql", ["db/**/*.sql"], "protected by db/**/*.sql"),
        ("docs/db/notes.sql", ["/db"], None),
        ("web/a.ts", ["{web,app}/*.{js,ts}"], "protected by {web,app}/*.{js,ts}"),
        ("web/a.css", ["{web,app}/*.{js,ts}"], None),
        ("abab", ["{a,b}" * 40], "protected by " + "{a,b}" * 40),
        ("src/github.py", [], None),
    ],
)
def test_places_that_are_off_limits(tmp_path, path, protected, reason):
    assert why_off_limits(tmp_path, path, protected) == reason


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [("a.py", "x = 1\n", "x = (1\n"), ("a.ts", "let x: number;\n", "let x: = ;\n"), ("a.json", "{}", "{,}")],
)
def test_only_a_new_syntax_error_is_reported(path, good, bad):
    assert "syntax error on line 1" in new_syntax_error(path, good, bad)
    assert new_syntax_error(path, bad, bad + "\n") is new_syntax_error(path, None, good) is None
