"""A ticket for `turnout triage --repo`, which has no tracker to read one from."""

import re
from contextlib import suppress
from functools import partial
from mimetypes import guess_type
from pathlib import Path
from urllib.parse import unquote

from turnout.core.errors import Invalid
from turnout.core.redaction import redact
from turnout.core.roles.tracker import Attachment, Download
from turnout.core.text_files import decoded
from turnout.triage.attachments import FiledTicket
from turnout.triage.records import Ticket

MAX_BYTES = 1024 * 1024

_FRONT_MATTER = re.compile(r"---\n.*?\n---\n", re.DOTALL)
_IMAGE = re.compile(r"!\[[^\]\n]{0,200}\]\(<?([^)>\n\"]{1,500})")


def ticket_from_file(path: Path) -> Ticket:
    """A Markdown file whose first line is the summary. Its name stands in for the key."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)  # a pipe has no size to ask for
        if len(content) > MAX_BYTES:
            raise Invalid(f"{path} is over 1 MiB, the most that a ticket may hold.")
        text = re.sub(r"\r\n?", "\n", decoded(content, str(path)))
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from error
    if front_matter := _FRONT_MATTER.match(text):
        title = re.search(r"(?im)^(?:title|summary): *(.+)", front_matter[0])
        text = (title[1].strip("\"' ") + "\n" if title else "") + text[front_matter.end() :]
    first_line, _, rest = redact(text).strip().partition("\n")
    if not (summary := " ".join(first_line.lstrip("# \t").split())):
        raise Invalid(f"{path} has no summary. Its first line should say what is wrong.")
    key = "-".join(re.findall(r"[A-Za-z0-9]+", path.stem))[:60].rstrip("-") or "ticket"
    return Ticket(key=key, summary=summary, description=rest.strip())


async def with_linked_images(ticket: Ticket, folder: Path) -> FiledTicket:
    """Those that the ticket shows as `![](shot.png)`. Anyone may have written it, so only from its folder."""
    filed, folder = FiledTicket(ticket), folder.resolve()
    for link in dict.fromkeys(unquote(each.strip()) for each in _IMAGE.findall(ticket.description)):
        media_type = guess_type(link)[0] or ""
        image_type = media_type if media_type.startswith("image/") else "image/unknown"
        await filed.attach(
            Attachment(filename=link, url=link, media_type=image_type), partial(_linked_file, folder)
        )
    return filed


async def _linked_file(folder: Path, image: Attachment, *, max_bytes: int) -> Download:
    with suppress(OSError, ValueError):
        if (file := (folder / image.url).resolve()).is_relative_to(folder) and file.is_file():
            with file.open("rb") as stream:
                return Download(stream.read(max_bytes + 1), image.media_type)
    raise Invalid("not a file in the ticket's folder")
