"""Who changed a workspace's access and settings. Each entry commits with the change that it tells of."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, SecretStr
from pydantic_core import to_jsonable_python
from sqlalchemy import Index, Text
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.caller import Caller
from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.fields import View
from turnout.core.redaction import redact_data

SECRET = "(secret)"

Kind = Literal[
    "key", "session", "person", "sign_in", "connection", "repository", "trigger", "tool_server", "option"
]
Verb = Literal["created", "changed", "deleted", "revoked", "ended", "removed", "restored"]


class Difference(BaseModel):
    before: Any = None
    after: Any = None

    def __str__(self) -> str:
        if self.before == self.after:
            return "replaced"
        after = _in_words(self.after)
        return after if self.before is None else f"{_in_words(self.before)} \N{RIGHTWARDS ARROW} {after}"


def _in_words(value: object) -> str:
    if value in (None, "", [], {}):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Change(Owned):
    __tablename__ = "changes"
    __table_args__ = (Index(None, "workspace_id", "id"), IDS_NEVER_REUSED)
    noun = "change"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[str]
    user_name: Mapped[str]
    action: Mapped[Verb] = mapped_column(Text)
    kind: Mapped[Kind] = mapped_column(Text)
    subject_id: Mapped[int | None]
    subject: Mapped[str]
    fields: Mapped[dict[str, Difference]] = mapped_column(Document(dict[str, Difference]))


class ChangeView(View):
    id: int
    created_at: datetime
    user_id: str
    user_name: str
    action: Verb
    kind: Kind
    subject_id: int | None
    subject: str = Field(description="What it was called at the time.")
    fields: dict[str, Difference] = Field(description=f"Those that differ. A secret shows as {SECRET}.")


def record(
    session: AsyncSession,
    caller: Caller,
    action: Verb,
    kind: Kind,
    subject_id: int | None,
    subject: str,
    *,
    before: Mapping[str, object] | None = None,
    after: Mapping[str, object] | None = None,
) -> None:
    """Give each secret as a `SecretStr`. Saving a form as it was leaves no entry."""
    old, new = before or {}, after or {}
    fields = {
        name: Difference(before=_shown(old.get(name)), after=_shown(new.get(name)))
        for name in {**old, **new}
        if old.get(name) != new.get(name) and (name in old or new[name] not in ("", [], {}))
    }
    if fields or action != "changed":
        session.add(
            Change(
                workspace_id=caller.workspace_id,
                user_id=caller.user.id,
                user_name=caller.user.label,
                action=action,
                kind=kind,
                subject_id=subject_id,
                subject=subject,
                fields=fields,
            )
        )


def _shown(value: object) -> Any:
    return SECRET if isinstance(value, SecretStr) else redact_data(to_jsonable_python(value))


class Changes:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def page(self, caller: Caller, paging: Paging, kind: Kind | None = None) -> Page[ChangeView]:
        caller.require_admin()
        query = Change.of(caller.workspace_id).filter_by(**{"kind": kind} if kind else {})
        async with self._db.read() as session:
            return await read_page(
                session, query, Change.id, paging, ChangeView.model_validate, newest_first=True
            )
