import asyncio
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from pathlib import PureWindowsPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, computed_field
from sqlalchemy import ColumnElement, delete, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Forbidden
from turnout.core.fields import Input, Name, View
from turnout.knowledge.embedding import Embedder
from turnout.knowledge.reading import Reading
from turnout.knowledge.storing import NewDocument, require_room
from turnout.knowledge.tables import (
    IS_CURRENT,
    DocumentFile,
    DocumentIndex,
    Format,
    StoredDocument,
    StoredPassage,
)
from turnout.knowledge.writing import Draft, Written
from turnout.workspaces.tables import take_turn

EMBEDDING_WAIT_SECONDS = 5


def _file_name(name: str) -> str:
    """A Mac sends an accent apart from its letter, and the name must still match."""
    return unicodedata.normalize("NFC", PureWindowsPath(name).name) or "document"


FileName = Annotated[Name, AfterValidator(_file_name)]


class Upload(Input):
    name: FileName
    content: bytes


class TextUpload(Input):
    name: FileName = Field(
        description="A file name. End it in .md for Markdown or .html for HTML. "
        "A name that is in use makes this that document's new version."
    )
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
    version: int
    replaced_by: int | None = Field(description="The id of the current version, if this is an earlier one.")
    folder_id: int | None = Field(description="The repository's folder that it is kept in step with.")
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
        """It replaces the documents of its name that the caller may delete. Safe to repeat."""
        content = new.content if isinstance(new, Upload) else new.content.encode()
        async with self._readers:
            document = await asyncio.to_thread(NewDocument, new.name, content)
        return await self._keep(caller, document, generated=False)

    async def generate(self, caller: Caller, draft: Draft) -> DocumentView:
        reading = None if draft.searchable else Reading(draft.format, [])
        async with self._readers:
            document = await asyncio.to_thread(lambda: NewDocument(draft.file_name, draft.render(), reading))
        return await self._keep(caller, document, generated=True)

    async def page(self, caller: Caller, paging: Paging) -> Page[DocumentView]:
        query, view = StoredDocument.of(caller.workspace_id).where(IS_CURRENT), DocumentView.model_validate
        async with self._db.read() as session:
            return await read_page(session, query, StoredDocument.id, paging, view, newest_first=True)

    async def versions(self, caller: Caller, document_id: int, paging: Paging) -> Page[DocumentView]:
        async with self._db.read() as session:
            row = await StoredDocument.find(session, caller.workspace_id, document_id)
            query = select(StoredDocument).where(_with_versions([row.replaced_by or row.id]))
            view = DocumentView.model_validate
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
        return Download(name=row.name.rpartition("/")[2], format=row.format, content=file.content)

    async def delete(self, caller: Caller, document_id: int) -> DocumentView:
        """Deleting the current version also deletes the earlier ones."""
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            row = await StoredDocument.find(session, caller.workspace_id, document_id)
            if not _may_delete(caller, row):
                raise Forbidden("Only an admin, or whoever added a document, may delete it.")
            if row.folder_id:
                raise Conflict(
                    f"{row.name} is kept in step with its repository, and would come back. "
                    "Delete the file there, or remove the folder from the documents."
                )
            await session.execute(delete(StoredDocument).where(_with_versions([row.id])))
        return DocumentView.model_validate(row)

    async def _keep(self, caller: Caller, new: NewDocument, *, generated: bool) -> DocumentView:
        named = StoredDocument.of(caller.workspace_id).filter_by(name=new.name, folder_id=None)
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            current = (await session.scalars(named.where(IS_CURRENT).order_by(StoredDocument.id))).all()
            old = [] if generated else [each for each in current if _may_delete(caller, each)]
            # Replacing several needs a new version, even if one of them says the same.
            twins = [] if len(old) > 1 else old or current
            if not (row := next((each for each in twins if _is_same(each, new)), None)):
                row = await new.add(
                    session,
                    workspace_id=caller.workspace_id,
                    user_id=caller.user.id,
                    generated=generated,
                    version=1 + max((each.version for each in old), default=0),
                )
                await _retire(session, [each.id for each in old], row)
                await require_room(session, row)
        if row.passages:
            await asyncio.wait(self._embedder.start([row.id]), timeout=EMBEDDING_WAIT_SECONDS)
        return DocumentView.model_validate(row)


def _may_delete(caller: Caller, row: StoredDocument) -> bool:
    return caller.is_admin or row.user_id == caller.user.id


def _is_same(row: StoredDocument, new: NewDocument) -> bool:
    """A file that was misread once is read anew when it is uploaded again."""
    reading = new.reading
    return (row.sha256, row.passages, row.warnings) == (new.sha256, len(reading.passages), reading.warnings)


def _with_versions(ids: Sequence[int]) -> ColumnElement[bool]:
    return or_(StoredDocument.id.in_(ids), StoredDocument.replaced_by.in_(ids))


async def _retire(session: AsyncSession, ids: Sequence[int], current: StoredDocument) -> None:
    await session.execute(update(StoredDocument).where(_with_versions(ids)).values(replaced_by=current.id))
    await session.execute(delete(DocumentIndex).where(DocumentIndex.document_id.in_(ids)))
