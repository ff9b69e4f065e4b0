import io
import sys
from itertools import product
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.knowledge.samples import HANDBOOK, pdf, word
from turnout.core.errors import Invalid
from turnout.knowledge import markup, reading
from turnout.knowledge import word as word_files
from turnout.knowledge.passages import PASSAGE_CHARS, Passage, cut
from turnout.knowledge.ranking import Part, Ranking, postings_of
from turnout.knowledge.reading import Reading, read_document
from turnout.knowledge.writing import Draft

OFFICE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504)
UNMAPPED = r"\001\002\003 \004\002"  # the numbers of a font's glyphs


def test_markdown_is_cited_by_its_headings():
    passages = read_document("handbook.MD", f"---\ntitle: Rules\n---\n{HANDBOOK}".encode()).passages
    assert [each.heading for each in passages] == [
        None, "Handbook > Leave", "Handbook > Expenses", "Handbook > Deployments",
    ]  # fmt: skip
    assert "# not a heading" in passages[2].text


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [*product(["utf-8-sig", "utf-16"], ["\r\n", "\r"]), ("cp1252", "\r\n"), ("mac-roman", "\r")],
)
def test_a_file_saved_on_another_system_reads_the_same(encoding, newline):
    saved = HANDBOOK.replace("\n", newline).encode(encoding)
    assert read_document("a.md", saved).passages == read_document("a.md", HANDBOOK.encode()).passages


@pytest.mark.parametrize(("name", "start"), [("a.txt", ""), ("a.html", '<meta charset="windows-1250"><p>')])
def test_czech_from_windows_is_read_and_the_guess_is_named(name, start):
    text = "Žádost se podává předem."
    read = read_document(name, (start + text).encode("cp1250"))

    assert read.passages == [Passage(text)]
    assert "read as Windows-1250" in read.warnings[0]
    assert read_document(name, (start + text).encode()) == Reading(read.format, read.passages)


def test_html_gives_what_a_reader_sees():
    page = """<title>Tab</title><style>p {}</style><nav>Home</nav><H1>Rules &amp; <b>more</b></H1>
    <p>Be  k<i>ind</i>.<script>alert("<p>")</script>
    <ol><li> <p>One</p><ul><li>Inner</ul> <li>Two</ol>
    <h2>Rates<table><tr><td>Day<td>40</table><h2>Nothing here</h2>"""
    assert read_document("a.html", page.encode()).passages == [
        Passage("Be kind.\n1. One\n  - Inner\n2. Two", None, "Rules & more"),
        Passage("| Day | 40", None, "Rules & more > Rates"),
        Passage("Nothing here", None, "Rules & more > Nothing here"),
    ]


def test_a_pdf_is_cited_by_page_and_its_scanned_pages_are_named():
    pages = "First.", "", "Third.", UNMAPPED
    read = read_document("no suffix", pdf(*pages, user_password="", owner_password="owner"))
    assert read.passages == [Passage("First.", 1), Passage("Third.", 3)]
    assert read.warnings == [
        "Pages that are scanned or blank, and cannot be searched: 2.",
        "Pages that have unreadable fonts, and cannot be searched: 4.",
    ]


def test_letters_that_were_lost_earlier_are_counted():
    assert read_document("a.txt", "P\ufffdedem".encode()).warnings[0].endswith(": 1.")


def test_a_word_file_keeps_its_headings_lists_and_tables():
    read = read_document("Handbook.DOCX", word())

    assert (read.format, read.warnings) == ("docx", ["Its pictures cannot be searched."])
    assert read.passages == [
        Passage("Ask předem & <early>.\n1. Ask\n2. Wait\n- Or call", None, "Příručka > Leave"),
        Passage("| City |  | Day\n | Brno | CZ | 40", None, "Příručka > Rates"),
    ]


def zipped(parts):
    with ZipFile(file := io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps a process's memory.")
def test_a_word_file_that_hides_its_size_runs_into_the_cap_on_memory(monkeypatch):
    monkeypatch.setattr(word_files, "MAX_MEMORY_MIB", 100)
    with pytest.raises(Invalid, match="100 MiB of memory"):
        read_document("a.docx", zipped({"_rels/.rels": b"<a>" + b"<b/>" * 2_000_000}))


BAD = {
    "scanned": ("a.pdf", lambda: pdf("", "")),
    "encrypted": ("a.pdf", lambda: pdf("Text", user_password="secret")),
    "corrupt \\(": ("a.pdf", lambda: pdf("Text")[:300]),
    "not a PDF": ("a.pdf", lambda: b"<html>Sign in</html>"),
    "empty": ("a.txt", lambda: b""),
    "no text": ("a.html", lambda: b"<script>app()</script>"),
    "not text": ("a.png", lambda: b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4),
    "Export a.xlsx": ("a.xlsx", lambda: b"PK\x03\x04"),
    "not a Word file": ("a.docx", lambda: word()[:3000]),
    "Word 97-2003": ("a.doc", lambda: OFFICE + "WordDocument".encode("utf-16-le")),
    "a.docx is encrypted": ("a.docx", lambda: OFFICE + "EncryptedPackage".encode("utf-16-le")),
    "unpacks to more": ("a.docx", lambda: zipped({"word/document.xml": b" " * 33 * 2**20})),
    "which letters they draw": ("a.pdf", lambda: pdf(UNMAPPED)),
    "25 MiB": ("a.txt", lambda: b"a" * (reading.MAX_FILE_BYTES + 1)),
    "5,000,000 characters": ("a.txt", lambda: b"word " * 1_000_001),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(cause):
    name, content = BAD[cause]
    with pytest.raises(Invalid, match=cause):
        read_document(name, content())


@pytest.mark.parametrize(("limit", "cause"), [("MAX_PAGES", "1 pages"), ("MAX_PDF_SECONDS", "s to read")])
def test_a_long_pdf_is_refused(monkeypatch, limit, cause):
    monkeypatch.setattr(reading, limit, -1)
    with pytest.raises(Invalid, match=cause):
        read_document("a.pdf", pdf("Text"))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "x" * 500, "長い。"]), max_size=200))
def test_cutting_loses_nothing(pieces):
    text = "".join(pieces)
    passages = cut([Passage(text)])
    assert all(0 < len(each.text) <= PASSAGE_CHARS for each in passages)
    assert "".join("".join(each.text for each in passages).split()) == "".join(text.split())


@pytest.mark.parametrize(("query", "row"), [("CAFE", 0), ("ОТПУСК", 1), ("休暇", 2), ("refunds", 3)])
def test_words_are_found_in_any_case_and_script(query, row):
    texts = ["the “café”", "ежегодный отпуск", "年次有給休暇は二十日です", "it was re\u00adfunded"]
    ranking = Ranking([Part(len(texts), postings_of(texts), None)], 0)
    assert [found for _, found, _ in ranking.best(query, None, "keyword", 5)] == [row]


def test_stored_postings_keep_their_meaning():
    """If this fails, stored documents cannot be found: raise INDEX_VERSION and rebuild the old ones."""
    assert (
        postings_of(["The policies", "deploying v2_api"]).hex()
        == "7215caed00000100fa383b92010001000f9d6bf0010001000fd805ad01000100"
    )


@pytest.mark.parametrize(
    ("name", "text", "limit", "value", "cause"),
    [
        ("a.md", "- a\n" * 50, "MAX_MARKDOWN_PARTS", 100, "too many"),
        ("a.md", "a" + "\n" * 101, "MAX_MARKDOWN_PARTS", 100, "too many"),
        ("a.md", "Text", "MAX_MARKUP_SECONDS", -1, "s to read"),
        ("a.html", "<a <a <a ", "MAX_MARKUP_SECONDS", -1, "s to read"),
    ],
    ids=["blocks", "lines", "slow Markdown", "slow HTML"],
)
def test_costly_markup_is_refused(monkeypatch, name, text, limit, value, cause):
    monkeypatch.setattr(markup, limit, value)
    with pytest.raises(Invalid, match=cause):
        read_document(name, text.encode())


def test_a_short_draft_cannot_become_a_huge_page():
    def page(uses):
        return Draft(title="T", content=f"[a]: /{'x' * 10_000}\n\n" + "[a] " * uses, format="html").render()

    assert page(2).count(b'<a href="/xxx') == 2
    with pytest.raises(Invalid, match="links come to"):
        page(501)
