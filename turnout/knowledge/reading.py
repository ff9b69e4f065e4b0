"""An uploaded file as passages, or an error that says why not. Every call blocks."""

import io
import time
import unicodedata
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from turnout.core.errors import Invalid, TooLarge, TurnoutError
from turnout.core.text_files import decoded
from turnout.knowledge.markup import html_sections, markdown_sections
from turnout.knowledge.passages import Passage, cut
from turnout.knowledge.tables import Format
from turnout.knowledge.word import word_as_html

MAX_FILE_BYTES = 25 * 2**20
MAX_TEXT_CHARS = 5_000_000
MAX_PAGES = 2000
MAX_PDF_SECONDS = 120

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "markdown": (".md", ".markdown", ".mdx"),
    "html": (".html", ".htm", ".xhtml"),
    "pdf": (".pdf",),
    "docx": (".docx", ".docm", ".dotx", ".doc"),
    "text": (".txt", ".text", ".rst", ".adoc"),
}
_TO_EXPORT = (".odt", ".rtf", ".pages", ".xls", ".xlsx", ".ods", ".ppt", ".pptx", ".odp")
_NO_LETTERS = ("Cc", "Co", "Cn", "Cs")  # what a PDF's font gives when it does not say which letters it draws

DOCUMENT_SUFFIXES = frozenset(_TO_EXPORT).union(*_SUFFIXES.values())


@dataclass
class Reading:
    format: Format
    passages: list[Passage]
    pages: int | None = None
    warnings: list[str] = field(default_factory=list)


def read_document(name: str, content: bytes) -> Reading:
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB for a document. Split it.")
    if not content:
        raise Invalid(f"{name} is empty.")
    suffix = PurePosixPath(name).suffix.lower()
    format: Format = next((each for each in _SUFFIXES if suffix in _SUFFIXES[each]), "text")
    if format == "pdf" or content.startswith(b"%PDF-"):
        return _read_pdf(name, content)
    if suffix in _TO_EXPORT:
        raise Invalid(f"Turnout does not read {suffix} files. Export {name} as Word, PDF, HTML or text.")
    warnings: list[str] = []
    if format == "docx":
        text, left_out = word_as_html(name, content)
        if left_out:
            warnings.append(f"Its {' and '.join(left_out)} cannot be searched.")
    else:
        text = decoded(content, name, warn=warnings.append).replace("\r\n", "\n").replace("\r", "\n")
    if not (passages := cut(_sections(name, text, format))):
        raise Invalid(" ".join([f"{name} holds no text.", *warnings]))
    if lost := sum(each.text.count("\ufffd") for each in passages):
        warnings.append(f"Letters that were lost before the upload, and show as \ufffd: {lost:,}.")
    return Reading(format, passages, warnings=warnings)


def _sections(name: str, text: str, format: Format) -> list[Passage]:
    if format in ("text", "markdown"):
        _require_short(name, len(text))
        return list(markdown_sections(text)) if format == "markdown" else [Passage(text)]
    try:
        sections = html_sections(text)
    except (ValueError, AssertionError) as error:  # what Python's parser raises
        raise Invalid(f"{name} is not HTML that can be read: {str(error)[:100]}") from error
    _require_short(name, sum(len(section.text) for section in sections))
    return sections


def _require_short(name: str, characters: int) -> None:
    if characters > MAX_TEXT_CHARS:
        raise TooLarge(f"{name} holds more than {MAX_TEXT_CHARS:,} characters of text. Split it.")


def _read_pdf(name: str, content: bytes) -> Reading:
    if b"%PDF-" not in content[:1024]:
        raise Invalid(f"{name} is corrupt or not a PDF: it does not start as one.")
    try:
        pages = _pdf_pages(name, content)
    except TurnoutError:
        raise
    except Exception as error:  # on a damaged file pypdf raises built-in errors as well as its own
        raise Invalid(f"{name} is corrupt ({str(error)[:200]}). Export or download it again.") from error
    garbled = [page for page in pages if _is_garbled(page.text)]
    if not (passages := cut(page for page in pages if page not in garbled)):
        cause = (
            "fonts that do not say which letters they draw"
            if garbled
            else "no text layer: it is scanned or blank"
        )
        raise Invalid(f"{name} has {cause}. Run OCR on it, then upload it.")
    reading = Reading("pdf", passages, len(pages))
    blank = [page for page in pages if not page.text.strip()]
    for kind, unread in {"that are scanned or blank": blank, "that have unreadable fonts": garbled}.items():
        if unread:
            listed = ", ".join(str(page.page) for page in unread[:20])
            more = f" and {len(unread) - 20} more" if unread[20:] else ""
            reading.warnings.append(f"Pages {kind}, and cannot be searched: {listed}{more}.")
    return reading


def _is_garbled(text: str) -> bool:
    signs = "".join(text.split())
    unknown = sum(sign == "\ufffd" or unicodedata.category(sign) in _NO_LETTERS for sign in signs)
    return unknown > len(signs) / 5


def _pdf_pages(name: str, content: bytes) -> list[Passage]:
    from pypdf import PdfReader  # slow to import, and few commands need it

    deadline = time.monotonic() + MAX_PDF_SECONDS

    def keep_deadline(*_: object) -> None:
        if time.monotonic() > deadline:
            raise TooLarge(f"{name} takes more than {MAX_PDF_SECONDS} s to read. Split it.")

    reader = PdfReader(io.BytesIO(content))
    # A PDF that only restricts printing or editing opens with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise Invalid(f"{name} is encrypted. Save a copy without the password, and upload that.")
    if len(reader.pages) > MAX_PAGES:
        raise TooLarge(f"{name} has {len(reader.pages):,} pages, and the limit is {MAX_PAGES:,}. Split it.")
    pages, characters = [], 0
    for number, page in enumerate(reader.pages, 1):
        text = page.extract_text(visitor_operand_before=keep_deadline)
        _require_short(name, characters := characters + len(text))
        pages.append(Passage(text, page=number))
    return pages
