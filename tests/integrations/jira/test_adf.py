import pytest

from turnout.core.adf import adf_to_text, rich_text


def node(kind, *content, **attrs):
    children = [{"type": "text", "text": child} if isinstance(child, str) else child for child in content]
    return {"type": kind, "attrs": attrs, "content": children}


def item(text, *more):
    return node("listItem", node("paragraph", text), *more)


def row(*cells):
    return node("tableRow", *(node("tableCell", node("paragraph", cell)) for cell in cells))


def test_blocks_keep_their_layout():
    document = node(
        "doc",
        node("heading", "Steps", level=2),
        node("orderedList", item("Open", node("bulletList", item("as admin"))), item("Pay")),
        node("codeBlock", "if paid:\n    ship()", language="python"),
        node("table", row("Expected", "Got"), row("90", "100")),
        node("taskList", node("taskItem", "Reproduced", state="DONE")),
        node("expand", node("paragraph", "one", node("hardBreak"), "two"), title="Log"),
    )
    assert adf_to_text(document).splitlines() == [
        *["Steps", "1. Open", "  - as admin", "2. Pay"],
        *["```python", "if paid:", "    ship()", "```"],
        *["| Expected | Got |", "| 90 | 100 |"],
        *["- [x] Reproduced", "Log", "one", "two"],
    ]


@pytest.mark.parametrize(
    ("inline", "text"),
    [
        (node("mention", id="1", text="@Mara"), "@Mara"),
        (node("mention", id="712020:1"), "@712020:1"),
        (node("inlineCard", url="https://wiki.example/a"), "https://wiki.example/a"),
        (node("emoji", shortName=":bug:"), ":bug:"),
        (node("status", text="BLOCKED"), "BLOCKED"),
        (node("date", timestamp="1767225600000"), "2026-01-01"),
        (node("date", timestamp="9" * 30), "9" * 30),
        (node("media", alt="cart.png"), "[attachment cart.png]"),
        ({"type": "text", "text": "log", "marks": [{"type": "link", "attrs": {"href": "/l"}}]}, "log (/l)"),
        (node("notYetInvented", "inside"), "inside"),
        ({"type": [], "content": [None, 3, {"content": "x"}], "attrs": 1}, ""),
    ],
)
def test_what_a_node_says_is_kept(inline, text):
    assert adf_to_text(node("doc", node("paragraph", inline))) == text


def test_deep_nesting_neither_overflows_nor_inflates():
    document = item("bottom")
    for _ in range(3000):
        document = node("bulletList", node("listItem", document))
    text = adf_to_text(document)
    assert text.endswith("bottom")
    assert len(text) < 100_000


def test_wiki_markup_stays_and_null_is_empty():
    assert rich_text("h3. Steps\r\n{code}x{code}\r\n") == "h3. Steps\n{code}x{code}"
    assert rich_text(None) == ""
