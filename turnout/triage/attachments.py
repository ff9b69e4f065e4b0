"""Reads a ticket's attachments, as text, documents or screenshots, and names those that it cannot read."""

import asyncio
import re
from collections.abc import Awaitable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Protocol

from turnout.core.errors import Invalid, Malformed, TurnoutError, Unavailable
from turnout.core.redaction import redact
from turnout.core.roles.tracker import Attachment, Download
from turnout.core.text_files import decoded
from turnout.knowledge.reading import Reading, read_document
from turnout.llm.messages import Image
from turnout.triage.records import Passage, Ticket
from turnout.triage.screenshots import image_for_model

MAX_ATTACHMENTS = 100
MAX_TEXTS = 20
MAX_TEXT_MIB = 1
MAX_SCREENSHOTS = 5
MAX_DOCUMENTS = 5  # each may take minutes to read, and anybody may attach one
MAX_FILE_MIB = 10  # an image or a document

_NOT_TEXT = ("video/", "audio/", "application/zip")
_DOCUMENTS = {
    "application/pdf": ".pdf",
    "application/msword": ".doc",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
}


class Fetch(Protocol):
    def __call__(self, attachment: Attachment, /, *, max_bytes: int) -> Awaitable[Download]: ...


@dataclass
class FiledTicket:
    """A ticket with the images that it names. They are stored apart, since only the model needs them."""

    ticket: Ticket
    screenshots: list[Image] = field(default_factory=list)
    _documents: int = field(default=0, init=False)  # those that were tried

    async def attach(self, attachment: Attachment, fetch: Fetch) -> None:
        ticket, name = self.ticket, redact(attachment.filename)
        try:
            if len(ticket.attachments) + len(ticket.screenshots) + len(ticket.unread) >= MAX_ATTACHMENTS:
                raise Invalid(f"only the first {MAX_ATTACHMENTS} are looked at")
            # Where only the download tells what it is, it may turn out to be an image.
            file = None if attachment.media_type else await _fetched(attachment, fetch, MAX_FILE_MIB)
            media_type = file.media_type if file else attachment.media_type
            if document := _document_name(name, media_type):
                if self._documents == MAX_DOCUMENTS:
                    raise Invalid(f"only the first {MAX_DOCUMENTS} PDF and Word files are read")
                self._documents += 1
                file = file or await _fetched(attachment, fetch, MAX_FILE_MIB)
                reading = await asyncio.to_thread(read_document, document, file.content)
                ticket.attachments.append(Passage(source=name, text=_whole_text(reading)))
                ticket.warnings += [f"{name}: {each}" for each in reading.warnings]
            elif media_type.startswith(_NOT_TEXT):
                raise Invalid("not text, a document or an image")
            elif media_type.startswith("image/"):
                if len(self.screenshots) == MAX_SCREENSHOTS:
                    raise Invalid(f"only the first {MAX_SCREENSHOTS} images are read")
                file = file or await _fetched(attachment, fetch, MAX_FILE_MIB)
                self.screenshots.append(await asyncio.to_thread(image_for_model, file.content))
                ticket.screenshots.append(name)
            else:
                if len(ticket.attachments) >= MAX_TEXTS:
                    raise Invalid(f"only the first {MAX_TEXTS} are read")
                file = file or await _fetched(attachment, fetch, MAX_TEXT_MIB)
                _require_within(len(file.content), MAX_TEXT_MIB)
                text = await asyncio.to_thread(_text_of, file.content, name, ticket.warnings)
                ticket.attachments.append(Passage(source=name, text=text))
        except Unavailable:
            raise
        except TurnoutError as error:
            ticket.unread.append(redact(f"{name} ({error})"))


async def _fetched(attachment: Attachment, fetch: Fetch, max_mib: int) -> Download:
    _require_within(attachment.size or 0, max_mib)
    file = await fetch(attachment, max_bytes=max_mib * 2**20)
    _require_within(len(file.content), max_mib)
    return file


def _require_within(size: int, max_mib: int) -> None:
    if size > max_mib * 2**20:
        raise Invalid(f"over {max_mib} MiB")


def _document_name(name: str, media_type: str) -> str | None:
    """With its suffix, if it is a PDF or Word file. A tracker may give no suffix, or no exact type."""
    if name.lower().endswith(tuple(_DOCUMENTS.values())):
        return name
    return name + _DOCUMENTS[media_type] if media_type in _DOCUMENTS else None


def _whole_text(reading: Reading) -> str:
    sections = groupby(reading.passages, key=lambda each: each.heading)
    text = "\n\n".join(
        "\n".join(filter(None, [heading, *(each.text for each in passages)]))
        for heading, passages in sections
    )
    _require_within(len(text), MAX_TEXT_MIB)
    return text


def _text_of(content: bytes, name: str, warnings: list[str]) -> str:
    try:
        text = decoded(content, name, warn=warnings.append)
    except Malformed:
        raise Invalid("binary, or text that is damaged by NUL bytes") from None
    return redact(re.sub(r"\r\n?", "\n", text))
