"""An uploaded file as passages, or an error that says why not. Every call blocks."""

import io
import time
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from turnout.core.errors import Invalid, TooLarge, TurnoutError
from turnout.core.text_files import decoded
from turnout.knowledge.markup import html_sections, markdown_sections
from turnout.knowledge.passages import Passage, cut
from turnout.knowledge.tables import Format

MAX_FILE_BYTES = 25 * 2**20
MAX_TEXT_CHARS = 5_000_000
MAX_PAGES = 2000
MAX_PDF_SECONDS = 120

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "markdown": (".md", ".markdown", ".mdx"),
    "html": (".html", ".htm", ".xhtml"),
    "pdf": (".pdf",),
}
_TO_EXPORT = (".doc", ".docx", ".odt", ".rtf", ".pages", ".xls", ".xlsx", ".ods", ".ppt", ".pptx", ".odp")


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
        raise Invalid(f"Turnout does not read {suffix} files. Export {name} as PDF, HTML, Markdown or text.")
    warnings: list[str] = []
    text = decoded(content, name, warn=warnings.append).replace("\r\n", "\n").replace("\r", "\n")
    if format == "html":
        try:
            sections = html_sections(text)
        except (ValueError, AssertionError) as error:  # what Python's parser raises
            raise Invalid(f"{name} is not HTML that can be read: {str(error)[:100]}") from error
        _require_short(name, sum(len(section.text) for section in sections))
    else:
        _require_short(name, len(text))
        sections = list(markdown_sections(text)) if format == "markdown" else [Passage(text)]
    if not (passages := cut(sections)):
        raise Invalid(f"{name} holds no text.")
    return Reading(format, passages, warnings=warnings)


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
    if not (passages := cut(pages)):
        raise Invalid(f"{name} has no text layer: it is scanned or blank. Run OCR on it, then upload it.")
    reading = Reading("pdf", passages, len(pages))
    if blank := [str(page.page) for page in pages if not page.text.strip()]:
        listed = ", ".join(blank[:20]) + (f" and {len(blank) - 20} more" if blank[20:] else "")
        reading.warnings.append(f"Pages that are scanned or blank, and cannot be searched: {listed}.")
    return reading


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
