"""Writes a document with its file, passages and index, within the workspace's limits."""

import hashlib

from sqlalchemy import func, insert, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.errors import Invalid, TooLarge
from turnout.core.redaction import MASK, redact
from turnout.core.text_files import to_text
from turnout.knowledge.passages import searched_text
from turnout.knowledge.ranking import INDEX_VERSION, postings_of
from turnout.knowledge.reading import Reading, read_document
from turnout.knowledge.tables import IS_CURRENT, DocumentFile, DocumentIndex, StoredDocument, StoredPassage

MAX_DOCUMENTS = 10_000
MAX_WORKSPACE_PASSAGES = 100_000
MAX_WORKSPACE_BYTES = 5 * 2**30


class NewDocument:
    """Making one reads and indexes the file, which blocks."""

    def __init__(self, name: str, content: bytes, reading: Reading | None = None) -> None:
        self.name, self._content = name, content
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.reading = reading or read_document(name, content)
        self._postings = postings_of(searched_text(each.heading, each.text) for each in self.reading.passages)

    def mask_secrets(self) -> None:
        """In the file too, as they are in its passages. `sha256` stays that of the original."""
        if self.reading.format in ("pdf", "docx"):
            if any(MASK in searched_text(each.heading, each.text) for each in self.reading.passages):
                raise Invalid(
                    f"{self.name} seems to hold a secret, which cannot be masked in a PDF or Word file. "
                    "Remove the secret, or upload the file if all members may see it."
                )
        elif (masked := redact(text := to_text(self._content))) != text:
            self._content = masked.encode("utf-8-sig")  # the mark overrules an encoding that HTML declares
            self.reading.warnings.append("What looked like a secret is masked, in the download too.")

    async def add(self, session: AsyncSession, **columns: object) -> StoredDocument:
        """Call `require_room` before the transaction ends."""
        reading = self.reading
        row = StoredDocument(
            name=self.name,
            sha256=self.sha256,
            size=len(self._content),
            format=reading.format,
            pages=reading.pages,
            passages=len(reading.passages),
            warnings=reading.warnings,
            **columns,
        )
        session.add(row)
        await session.flush()
        session.add(DocumentFile(document_id=row.id, content=self._content))
        session.add(DocumentIndex(document_id=row.id, version=INDEX_VERSION, postings=self._postings))
        if passages := [
            {"document_id": row.id, "number": number, **passage._asdict()}
            for number, passage in enumerate(reading.passages)
        ]:
            await session.execute(insert(StoredPassage).execution_options(render_nulls=True), passages)
        return row


async def require_room(session: AsyncSession, added: StoredDocument) -> None:
    searched = func.sum(StoredDocument.passages).filter(IS_CURRENT)
    totals = select(func.count(), searched, func.sum(StoredDocument.size))
    held = await session.execute(totals.where(StoredDocument.workspace_id == added.workspace_id))
    documents, passages, size = held.one()
    for over, limit in (
        (documents > MAX_DOCUMENTS, f"{MAX_DOCUMENTS:,} documents"),
        (passages > MAX_WORKSPACE_PASSAGES, f"{MAX_WORKSPACE_PASSAGES:,} passages"),
        (size > MAX_WORKSPACE_BYTES, f"{MAX_WORKSPACE_BYTES >> 30} GiB of documents"),
    ):
        if over:
            raise TooLarge(
                f"{added.name} would take the workspace past its limit of {limit}. Delete some first."
            )
