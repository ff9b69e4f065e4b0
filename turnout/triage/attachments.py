"""Reads a ticket's attachments, as text or as screenshots, and names those that it cannot read."""

import asyncio
import re
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Protocol

from turnout.core.errors import Invalid, Malformed, TurnoutError, Unavailable
from turnout.core.redaction import redact
from turnout.core.roles.tracker import Attachment, Download
from turnout.core.text_files import decoded
from turnout.llm.messages import Image
from turnout.triage.records import Passage, Ticket
from turnout.triage.screenshots import image_for_model

MAX_ATTACHMENTS = 100
MAX_TEXTS = 20
MAX_TEXT_MIB = 1
MAX_SCREENSHOTS = 5
MAX_IMAGE_MIB = 10

_NOT_TEXT = ("video/", "audio/", "application/pdf", "application/zip")


class Fetch(Protocol):
    def __call__(self, attachment: Attachment, /, *, max_bytes: int) -> Awaitable[Download]: ...


@dataclass
class FiledTicket:
    """A ticket with the images that it names. They are stored apart, since only the model needs them."""

    ticket: Ticket
    screenshots: list[Image] = field(default_factory=list)

    async def attach(self, attachment: Attachment, fetch: Fetch) -> None:
        ticket, name = self.ticket, redact(attachment.filename)
        try:
            if len(ticket.attachments) + len(ticket.screenshots) + len(ticket.unread) >= MAX_ATTACHMENTS:
                raise Invalid(f"only the first {MAX_ATTACHMENTS} are looked at")
            # Where only the download tells what it is, it may turn out to be an image.
            file = None if attachment.media_type else await _fetched(attachment, fetch, MAX_IMAGE_MIB)
            media_type = file.media_type if file else attachment.media_type
            if media_type.startswith(_NOT_TEXT):
                raise Invalid("neither text nor an image")
            if media_type.startswith("image/"):
                if len(self.screenshots) == MAX_SCREENSHOTS:
                    raise Invalid(f"only the first {MAX_SCREENSHOTS} images are read")
                file = file or await _fetched(attachment, fetch, MAX_IMAGE_MIB)
                self.screenshots.append(await asyncio.to_thread(image_for_model, file.content))
                ticket.screenshots.append(name)
            else:
                if len(ticket.attachments) == MAX_TEXTS:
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


def _text_of(content: bytes, name: str, warnings: list[str]) -> str:
    try:
        text = decoded(content, name, warn=warnings.append)
    except Malformed:
        raise Invalid("binary, or text that is damaged by NUL bytes") from None
    return redact(re.sub(r"\r\n?", "\n", text))
