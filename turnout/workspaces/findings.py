"""What the last check of a connection, a repository, a trigger or the model found. A change drops it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Self
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import Text, UniqueConstraint, delete
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import IDS_NEVER_REUSED, Owned, now
from turnout.core.fields import View
from turnout.core.redaction import redact

Subject = Literal["connection", "repository", "trigger", "model"]
Status = Literal["ok", "warning", "failed"]


class Finding(View):
    status: Status = Field(description="With a warning it works, but `detail` is worth reading.")
    detail: str
    checked_at: datetime

    @classmethod
    def passed(cls, answer: str) -> Self:
        """A check starts each of its warnings with "Warning: "."""
        return cls(
            status="warning" if "Warning: " in answer else "ok", detail=redact(answer), checked_at=now()
        )

    @classmethod
    def failed(cls, why: str) -> Self:
        return cls(status="failed", detail=redact(why), checked_at=now())


class Checked(BaseModel):
    id: int
    health: Finding | None = Field(None, description="Null if it has not been checked since it changed.")


class StoredFinding(Owned):
    """It is made empty when a check begins. If a change deletes it meanwhile, that check saves nothing."""

    __tablename__ = "findings"
    __table_args__ = (UniqueConstraint("workspace_id", "subject", "subject_id"), IDS_NEVER_REUSED)
    noun = "finding"

    id: Mapped[int] = mapped_column(primary_key=True)
    subject: Mapped[Subject] = mapped_column(Text)
    subject_id: Mapped[int]  # for the operator's model, a checksum of its settings
    status: Mapped[Status | None] = mapped_column(Text)
    detail: Mapped[str | None]
    checked_at: Mapped[datetime | None]


async def findings_of(session: AsyncSession, workspace_id: UUID, subject: Subject) -> dict[int, Finding]:
    rows = await session.scalars(StoredFinding.of(workspace_id).filter_by(subject=subject))
    return {row.subject_id: Finding.model_validate(row) for row in rows if row.status}


async def add_health(
    session: AsyncSession, workspace_id: UUID, subject: Subject, items: Sequence[Checked]
) -> None:
    found = await findings_of(session, workspace_id, subject)
    for item in items:
        item.health = item.health or found.get(item.id)


async def forget(session: AsyncSession, workspace_id: UUID, subject: Subject, id: int | None = None) -> None:
    """With no id, of every such row."""
    stale = delete(StoredFinding).filter_by(workspace_id=workspace_id, subject=subject)
    await session.execute(stale if id is None else stale.filter_by(subject_id=id))


async def forget_faults(session: AsyncSession, workspace_id: UUID, *subjects: Subject) -> None:
    """Drops failed checks after an addition, which may fix them and cannot break the others."""
    faults = StoredFinding.subject.in_(subjects) & StoredFinding.status.is_distinct_from("ok")
    await session.execute(delete(StoredFinding).filter_by(workspace_id=workspace_id).where(faults))
