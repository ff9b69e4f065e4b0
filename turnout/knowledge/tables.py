from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import JSON, ForeignKey, Index, Text, UniqueConstraint, func, select
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned, Table
from turnout.workspaces.tables import Repository

Format = Literal["text", "markdown", "html", "pdf", "docx"]


class StoredDocument(Owned):
    """Its content is in the three tables below, so that lists stay quick."""

    __tablename__ = "documents"
    __table_args__ = (Index(None, "workspace_id", "id"), IDS_NEVER_REUSED)
    noun = "document"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    format: Mapped[Format] = mapped_column(Text)
    size: Mapped[int]
    sha256: Mapped[str]
    user_id: Mapped[str]
    generated: Mapped[bool] = mapped_column(default=False)
    pages: Mapped[int | None]
    passages: Mapped[int]
    warnings: Mapped[list[str]] = mapped_column(JSON)
    encoder: Mapped[str | None]  # the identity of what made its vectors
    version: Mapped[int] = mapped_column(default=1, server_default="1")
    # Every earlier version names the current one.
    replaced_by: Mapped[int | None] = mapped_column(ForeignKey("documents.id"), index=True)
    folder_id: Mapped[int | None] = mapped_column(ForeignKey("document_folders.id"), index=True)


IS_CURRENT = StoredDocument.replaced_by.is_(None)


class DocumentFile(Table):
    __tablename__ = "document_files"

    document_id: Mapped[int] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True)
    content: Mapped[bytes]


class DocumentIndex(Table):
    __tablename__ = "document_indexes"

    document_id: Mapped[int] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True)
    version: Mapped[int]
    postings: Mapped[bytes]
    vectors: Mapped[bytes | None]


class StoredPassage(Table):
    __tablename__ = "document_passages"

    document_id: Mapped[int] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    page: Mapped[int | None]
    heading: Mapped[str | None]
    text: Mapped[str]


class UnreadFile(BaseModel):
    path: str
    reason: str


class Folder(Owned):
    __tablename__ = "document_folders"
    __table_args__ = (IDS_NEVER_REUSED,)
    noun = "folder"

    id: Mapped[int] = mapped_column(primary_key=True)
    repository_id: Mapped[int] = mapped_column(ForeignKey("repositories.id"))
    path: Mapped[str]  # empty for the whole repository
    user_id: Mapped[str]
    commit: Mapped[str | None]
    synced_at: Mapped[datetime | None]
    failure: Mapped[str | None]
    unread: Mapped[list[UnreadFile]] = mapped_column(Document(list[UnreadFile]), default=list)

    repository: Mapped[Repository] = relationship(lazy="selectin", viewonly=True)
    documents: Mapped[int] = column_property(
        select(func.count()).where(StoredDocument.folder_id == id).scalar_subquery()
    )

    @property
    def repository_name(self) -> str:
        return self.repository.full_name

    @property
    def title(self) -> str:
        return f"{self.repository_name}/{self.path}".rstrip("/")

    @property
    def status(self) -> str:
        if self.failure:
            return "failed"
        return "syncing" if not self.commit else "partial" if self.unread else "synced"


class Memory(Owned):
    __tablename__ = "memories"
    __table_args__ = (UniqueConstraint("workspace_id", "user_id", "sha256"), IDS_NEVER_REUSED)
    noun = "memory"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[str]
    text: Mapped[str]
    sha256: Mapped[str]
    encoder: Mapped[str | None]
    vector: Mapped[bytes | None]
