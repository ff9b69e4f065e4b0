from typing import Literal

from sqlalchemy import JSON, ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import IDS_NEVER_REUSED, Owned, Table

Format = Literal["text", "markdown", "html", "pdf"]


class StoredDocument(Owned):
    """The bulk lies in the three tables below, so that lists stay quick."""

    __tablename__ = "documents"
    __table_args__ = (Index(None, "workspace_id", "id"), IDS_NEVER_REUSED)
    noun = "document"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    format: Mapped[Format] = mapped_column(Text)
    size: Mapped[int]
    sha256: Mapped[str]
    user_id: Mapped[str]
    generated: Mapped[bool]
    pages: Mapped[int | None]
    passages: Mapped[int]
    warnings: Mapped[list[str]] = mapped_column(JSON)
    encoder: Mapped[str | None]  # the identity of what made its vectors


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
