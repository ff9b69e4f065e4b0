"""What every table shares."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Self
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import JSON, DateTime, Dialect, ForeignKey, MetaData, Select, Text, TypeDecorator, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from turnout.core.errors import NotFound
from turnout.core.storable import storable

# Without it SQLite hands a deleted row's id to the next row, and old references would point at that.
IDS_NEVER_REUSED = {"sqlite_autoincrement": True}


def now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)


class StorableText(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


class Document(TypeDecorator[Any]):
    """A Pydantic-typed value as JSON. Assign a new value to change it: edits in place are not saved."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._adapter = TypeAdapter(shape)

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.dump_python(value, mode="json")

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(value)


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: StorableText, datetime: UtcTime}  # noqa: RUF012

    created_at: Mapped[datetime] = mapped_column(default=now, sort_order=1)


class Owned(Table):
    """A row that belongs to one workspace. Reads on a caller's behalf start from `of` or `find`."""

    __abstract__ = True
    noun: ClassVar[str]

    workspace_id: Mapped[UUID] = mapped_column(ForeignKey("workspaces.id"))

    @classmethod
    def of(cls, workspace_id: UUID) -> Select[Self]:
        return select(cls).where(cls.workspace_id == workspace_id)

    @classmethod
    async def find(
        cls, session: AsyncSession, workspace_id: UUID, id: int | UUID, *, lock: bool = False
    ) -> Self:
        query = cls.of(workspace_id).filter_by(id=id)
        row = await session.scalar(query.with_for_update(key_share=True) if lock else query)
        if row is None:
            raise NotFound(f"This workspace has no {cls.noun} with id {id}.")
        return row
