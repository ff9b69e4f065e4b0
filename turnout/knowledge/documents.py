import asyncio
import hashlib
from datetime import datetime
from pathlib import PureWindowsPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, computed_field
from sqlalchemy import func, insert, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Forbidden, TooLarge
from turnout.core.fields import Input, Name, View
from turnout.knowledge.embedding import Embedder
from turnout.knowledge.passages import searched_text
from turnout.knowledge.ranking import INDEX_VERSION, postings_of
from turnout.knowledge.reading import Reading, read_document
from turnout.knowledge.tables import DocumentFile, DocumentIndex, Format, StoredDocument, StoredPassage
from turnout.knowledge.writing import Draft, Written
from turnout.workspaces.tables import take_turn

MAX_DOCUMENTS = 10_000
MAX_WORKSPACE_PASSAGES = 100_000
MAX_WORKSPACE_BYTES = 5 * 2**30
EMBEDDING_WAIT_SECONDS = 5

FileName = Annotated[Name, AfterValidator(lambda name: PureWindowsPath(name).name or "document")]


class Upload(Input):
    name: FileName
    content: bytes


class TextUpload(Input):
    name: FileName = Field(description="A file name. End it in .md for Markdown or .html for HTML.")
    content: Written = Field(description="The document's whole text.")


class DocumentView(View):
    id: int
    name: str
    format: Format
    size: int = Field(description="In bytes.")
    pages: int | None
    passages: int
    generated: bool
    warnings: list[str]
    user_id: str
    created_at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def download_path(self) -> str:
        return f"/api/documents/{self.id}/download"


class PassageView(View):
    number: int
    page: int | None
    heading: str | None
    text: str


class Download(BaseModel):
    name: str
    format: Format
    content: bytes


class Documents:
    """A workspace's members share its documents."""

    def __init__(self, db: Database, embedder: Embedder) -> None:
        self._db = db
        self._embedder = embedder
        self._readers = asyncio.Semaphore(2)  # reading is all CPU, and requests need their share

    async def upload(self, caller: Caller, new: Upload | TextUpload) -> DocumentView:
        """Safe to repeat: the same name and content give the same document."""
        content = new.content if isinstance(new, Upload) else new.content.encode()
        async with self._readers:
            reading = await asyncio.to_thread(read_document, new.name, content)
        return await self._keep(caller, new.name, content, reading, generated=False)

    async def generate(self, caller: Caller, draft: Draft) -> DocumentView:
        reading = Reading(draft.format, [])
        async with self._readers:
            content = await asyncio.to_thread(draft.render)
            if draft.searchable:
                reading = await asyncio.to_thread(read_document, draft.file_name, content)
        return await self._keep(caller, draft.file_name, content, reading, generated=True)

    async def page(self, caller: Caller, paging: Paging) -> Page[DocumentView]:
        query, view = StoredDocument.of(caller.workspace_id), DocumentView.model_validate
        async with self._db.read() as session:
            return await read_page(session, query, StoredDocument.id, paging, view, newest_first=True)

    async def get(self, caller: Caller, document_id: int) -> DocumentView:
        async with self._db.read() as session:
            return DocumentView.model_validate(
                await StoredDocument.find(session, caller.workspace_id, document_id)
            )

    async def passages(self, caller: Caller, document_id: int, paging: Paging) -> Page[PassageView]:
        query = select(StoredPassage).filter_by(document_id=document_id)
        async with self._db.read() as session:
            await StoredDocument.find(session, caller.workspace_id, document_id)
            return await read_page(session, query, StoredPassage.number, paging, PassageView.model_validate)

    async def download(self, caller: Caller, document_id: int) -> Download:
        async with self._db.read() as session:
            row = await StoredDocument.find(session, caller.workspace_id, document_id)
            file = await session.get_one(DocumentFile, document_id)
        return Download(name=row.name, format=row.format, content=file.content)

    async def delete(self, caller: Caller, document_id: int) -> DocumentView:
        async with self._db.write() as session:
            row = await StoredDocument.find(session, caller.workspace_id, document_id)
            if not caller.is_admin and row.user_id != caller.user.id:
                raise Forbidden("Only an admin, or whoever added a document, may delete it.")
            await session.delete(row)
        return DocumentView.model_validate(row)

    async def _keep(
        self, caller: Caller, name: str, content: bytes, reading: Reading, *, generated: bool
    ) -> DocumentView:
        texts = (searched_text(each.heading, each.text) for each in reading.passages)
        postings = await asyncio.to_thread(postings_of, texts)
        identity = {
            "name": name,
            "sha256": hashlib.sha256(content).hexdigest(),
            "passages": len(reading.passages),
        }
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            row = await session.scalar(StoredDocument.of(caller.workspace_id).filter_by(**identity))
            if row is None:
                row = StoredDocument(
                    workspace_id=caller.workspace_id,
                    user_id=caller.user.id,
                    format=reading.format,
                    size=len(content),
                    pages=reading.pages,
                    warnings=reading.warnings,
                    generated=generated,
                    **identity,
                )
                await _require_room(session, row)
                session.add(row)
                await session.flush()
                session.add(DocumentFile(document_id=row.id, content=content))
                session.add(DocumentIndex(document_id=row.id, version=INDEX_VERSION, postings=postings))
                if passages := [
                    {"document_id": row.id, "number": number, **passage._asdict()}
                    for number, passage in enumerate(reading.passages)
                ]:
                    await session.execute(
                        insert(StoredPassage).execution_options(render_nulls=True), passages
                    )
        if row.passages:
            await asyncio.wait(self._embedder.start([row.id]), timeout=EMBEDDING_WAIT_SECONDS)
        return DocumentView.model_validate(row)


async def _require_room(session: AsyncSession, new: StoredDocument) -> None:
    totals = select(func.count(), func.sum(StoredDocument.passages), func.sum(StoredDocument.size))
    held = await session.execute(totals.where(StoredDocument.workspace_id == new.workspace_id))
    documents, passages, size = (total or 0 for total in held.one())
    for over, limit in (
        (documents >= MAX_DOCUMENTS, f"{MAX_DOCUMENTS:,} documents"),
        (passages + new.passages > MAX_WORKSPACE_PASSAGES, f"{MAX_WORKSPACE_PASSAGES:,} passages"),
        (size + new.size > MAX_WORKSPACE_BYTES, f"{MAX_WORKSPACE_BYTES >> 30} GiB of documents"),
    ):
        if over:
            raise TooLarge(
                f"{new.name} would take the workspace past its limit of {limit}. Delete some first."
            )
