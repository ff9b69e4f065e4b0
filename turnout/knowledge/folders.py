"""The folders of repositories that an admin has chosen to keep as documents."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints
from sqlalchemy import delete, select, update

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, TooLarge, Unavailable
from turnout.core.fields import Id, Input, View
from turnout.core.jobs import PollJob, Runner, Timing
from turnout.knowledge.tables import Folder, StoredDocument, UnreadFile
from turnout.workspaces.tables import Repository, take_turn

MAX_FOLDERS = 20
SYNC_WAIT_SECONDS = 10


def _inside(path: str) -> str:
    parts = [part for part in re.split(r"[/\\]", path.strip()) if part not in ("", ".")]
    if ".." in parts or "://" in path or not path.isprintable():
        raise ValueError("give the folder's path from the top of the repository, such as docs/handbook")
    return "/".join(parts)


class NewFolder(Input):
    repository_id: Id
    path: Annotated[str, StringConstraints(max_length=500), AfterValidator(_inside)] = Field(
        "", description="Such as docs/handbook, on the base branch. Leave it empty for the whole repository."
    )


class FolderView(View):
    id: int
    repository_id: int
    repository_name: str
    path: str
    status: Literal["syncing", "synced", "partial", "failed"]
    documents: int
    commit: str | None = Field(description="The last one that was looked at.")
    synced_at: datetime | None = Field(description="When they were last found to match the branch.")
    failure: str | None = Field(description="Why the last sync failed.")
    unread: list[UnreadFile] = Field(description="The files that were left out, each with its cause.")
    created_at: datetime


class Folders:
    def __init__(self, db: Database, runner: Runner, timing: Timing) -> None:
        self._db = db
        self._runner = runner
        self._timing = timing

    async def add(self, caller: Caller, new: NewFolder) -> FolderView:
        caller.require_admin()
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            repository = await Repository.find(session, caller.workspace_id, new.repository_id)
            _require_new(repository, new.path, (await session.scalars(Folder.of(caller.workspace_id))).all())
            row = Folder(workspace_id=caller.workspace_id, user_id=caller.user.id, **new.model_dump())
            session.add(row)
        return await self.sync(caller, row.id)

    async def sync(self, caller: Caller, folder_id: int) -> FolderView:
        """Looks at every file again, and waits a little for the outcome."""
        caller.require_admin()
        async with self._db.write() as session:
            row = await Folder.find(session, caller.workspace_id, folder_id, lock=True)
            row.commit = row.failure = None
        job = PollJob(workspace_id=caller.workspace_id, folder_id=folder_id, timing=self._timing)
        try:
            await self._runner.start_poll(job)
            await self._runner.wait_for(job.workflow_id, SYNC_WAIT_SECONDS)
        except Unavailable as error:
            async with self._db.write() as session:
                await session.execute(update(Folder).filter_by(id=folder_id).values(failure=str(error)))
        return await self.get(caller, folder_id)

    async def polls(self) -> list[PollJob]:
        """One for each folder of every workspace."""
        async with self._db.read() as session:
            rows = await session.execute(select(Folder.workspace_id, Folder.id))
            return [PollJob(workspace_id=owner, folder_id=id, timing=self._timing) for owner, id in rows]

    async def get(self, caller: Caller, folder_id: int) -> FolderView:
        caller.require_admin()
        async with self._db.read() as session:
            return FolderView.model_validate(await Folder.find(session, caller.workspace_id, folder_id))

    async def page(self, caller: Caller, paging: Paging) -> Page[FolderView]:
        caller.require_admin()
        query = Folder.of(caller.workspace_id)
        async with self._db.read() as session:
            return await read_page(session, query, Folder.id, paging, FolderView.model_validate)

    async def delete(self, caller: Caller, folder_id: int) -> None:
        """Its documents go too."""
        caller.require_admin()
        async with self._db.write() as session:
            await take_turn(session, caller.workspace_id)
            row = await Folder.find(session, caller.workspace_id, folder_id)
            await session.execute(delete(StoredDocument).filter_by(folder_id=row.id))
            await session.delete(row)


def _require_new(repository: Repository, path: str, known: Sequence[Folder]) -> None:
    if len(known) >= MAX_FOLDERS:
        raise TooLarge(f"A workspace may keep {MAX_FOLDERS} folders in step. Remove one first.")
    for each in known:
        outer, inner = sorted((path, each.path), key=len)
        is_same = each.repository_name.casefold() == repository.full_name.casefold()
        if is_same and PurePosixPath(inner).is_relative_to(outer):
            raise Conflict(
                f"{each.title} is kept in step already, and its files would be stored twice. Remove it first."
            )
