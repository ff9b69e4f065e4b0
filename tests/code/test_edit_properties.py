import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import quick, soup
from turnout.code.edits import apply_edits
from turnout.core.errors import Invalid

SHOP = "import math\n\n\ndef price():\n    return 1\n\n\ndef tax():\n    return 2\n"
WRAPPINGS = ["{path}\n```\n{edit}\n```", "**{path}**\n{edit}", "Like so:\n\n~~~ {path}\n{edit}\n~~~\nDone."]
PIECES = [
    *(
        "shop.py\n",
        "new.py\n",
        "../out.py\n",
        "```python\n",
        "```\n",
        "    return 1\n",
        "    ...\n",
        "def (\n",
    ),
    *("<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "def price():\n    return 3\n"),
    "shop.py\n```python\ndef tax():\n    return 4\n```\n",
    "new.py\n```python\nRATE = 5\n```\n",
]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    def holding(name, text):
        root = tmp_path_factory.mktemp("edit") / "repo"
        root.mkdir()
        (root / name).write_bytes(text.encode())
        return root

    return holding


@quick
@given(
    st.integers(0, 4),
    st.lists(st.sampled_from(["new", "  indented", "", "```", "é\u2028é", "a.py"]), max_size=3),
    st.sampled_from(WRAPPINGS),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_replacement_changes_its_line_and_nothing_else(checkout, row, new, wrapping, newline):
    lines = [f"line {number}" for number in range(5)]
    root = checkout("notes.txt", newline.join([*lines, ""]))
    edit = "\n".join(["<<<<<<< SEARCH", lines[row], "=======", *new, ">>>>>>> REPLACE"])

    assert apply_edits(root, wrapping.format(path="notes.txt", edit=edit)) == ["notes.txt"]
    lines[row : row + 1] = new
    assert (root / "notes.txt").read_bytes().decode() == newline.join([*lines, ""])


@quick
@given(soup(*PIECES, max_size=8))
def test_any_reply_changes_just_the_files_that_it_reports_and_they_compile(checkout, reply):
    root = checkout("shop.py", SHOP)
    try:
        reported = apply_edits(root, reply)
    except Invalid:
        reported = []
    files = {file: file.read_bytes() for file in root.parent.rglob("*") if file.is_file()}
    changed = {file for file in files if (file.name, files[file]) != ("shop.py", SHOP.encode())}

    assert changed == {root / path for path in reported}
    for file in changed:
        assert file.suffix != ".py" or compile(files[file], file.name, "exec", dont_inherit=True)
