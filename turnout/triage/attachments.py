"""Reads a ticket's attachments, as text or as screenshots, and names those that it cannot read."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Protocol

from turnout.core.errors import Invalid, TurnoutError, Unavailable
from turnout.core.redaction import redact
from turnout.llm.messages import Image
from turnout.triage.records import Passage, Ticket
from turnout.triage.screenshots import image_for_model

MAX_TEXTS = 20
MAX_TEXT_MIB = 1
MAX_SCREENSHOTS = 5
MAX_IMAGE_MIB = 10

_NOT_TEXT = ("video/", "audio/", "application/pdf", "application/zip")


class Download(Protocol):
    def __call__(self, *, max_bytes: int) -> Awaitable[bytes]: ...


@dataclass
class FiledTicket:
    """A ticket with the images that it names. They are stored apart, since only the model needs them."""

    ticket: Ticket
    screenshots: list[Image] = field(default_factory=list)

    async def attach(self, name: str, media_type: str, size: int | None, download: Download) -> None:
        ticket, name = self.ticket, redact(name)
        try:
            if media_type.startswith(_NOT_TEXT):
                raise Invalid("neither text nor an image")
            if media_type.startswith("image/"):
                if len(self.screenshots) == MAX_SCREENSHOTS:
                    raise Invalid(f"only the first {MAX_SCREENSHOTS} images are read")
                content = await _content(download, size, MAX_IMAGE_MIB)
                self.screenshots.append(await asyncio.to_thread(image_for_model, content))
                ticket.screenshots.append(name)
            else:
                if len(ticket.attachments) == MAX_TEXTS:
                    raise Invalid(f"only the first {MAX_TEXTS} are read")
                text = _text_of(await _content(download, size, MAX_TEXT_MIB))
                ticket.attachments.append(Passage(source=name, text=redact(text)))
        except Unavailable:
            raise
        except TurnoutError as error:
            ticket.unread.append(redact(f"{name} ({error})"))


async def _content(download: Download, size: int | None, max_mib: int) -> bytes:
    limit = max_mib * 2**20
    if (size or 0) > limit or len(content := await download(max_bytes=limit)) > limit:
        raise Invalid(f"over {max_mib} MiB")
    return content


def _text_of(content: bytes) -> str:
    if b"\0" in content:
        raise Invalid("not UTF-8 text")
    return content.decode("utf-8-sig", errors="replace")
