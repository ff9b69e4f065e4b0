"""Brings a folder's documents in line with its repository's base branch. Git keeps the old versions."""

import asyncio
import hashlib
import os
from pathlib import Path, PurePosixPath
from uuid import UUID

from sqlalchemy import delete, select, update

from turnout.code.git import Checkout, Remote
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Invalid, Refused, TooLarge, TurnoutError
from turnout.core.redaction import redact
from turnout.core.text_files import to_text
from turnout.knowledge.embedding import Embedder
from turnout.knowledge.reading import DOCUMENT_SUFFIXES, MAX_FILE_BYTES
from turnout.knowledge.storing import NewDocument, require_room
from turnout.knowledge.tables import Folder, StoredDocument, UnreadFile
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import take_turn

MAX_FILES = 2000

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class FolderSync:
    def __init__(self, db: Database, connections: Connections, embedder: Embedder) -> None:
        self._db = db
        self._connections = connections
        self._embedder = embedder
        self._reader = asyncio.Lock()  # one file at a time, since reading is all CPU

    async def run(self, workspace_id: UUID, folder_id: int) -> None:
        """Safe to repeat. A failure is noted on the folder, and its documents stay as they are."""
        async with self._db.read() as session:
            folder = await session.scalar(Folder.of(workspace_id).filter_by(id=folder_id))
        if folder is None:
            return
        try:
            await self._sync(folder)
        except TurnoutError as error:
            await self._note(folder, commit=None, failure=redact(str(error)))
        except Exception:
            await self._note(
                folder,
                commit=None,
                failure="Turnout met an unexpected error. The worker's log has the details.",
            )
            raise

    async def _sync(self, folder: Folder) -> None:
        repository = folder.repository
        host = await self._connections.host(
            folder.workspace_id, repository.connection_id, repository.full_name
        )
        remote, branch = await Remote.on(host), repository.options.base_branch
        on_branch = f"the branch {branch}" if branch else "its default branch"
        if not (commit := await remote.head_of(branch or "HEAD")):
            raise Refused(f"{repository.full_name} has no commits on {on_branch}.")
        if commit == folder.commit:  # a failure that was noted with it would only happen again
            if not folder.failure:
                await self._note(folder, commit=commit, synced_at=now())
            return
        # Until all is copied the documents match no commit, not even if the branch goes back.
        await self._note(folder, commit=None)
        async with remote.checkout(commit) as checkout:
            try:
                found = await _documents_in(checkout, folder)
            except TooLarge as error:
                await self._note(folder, commit=commit, failure=str(error))
                return
            unread = await self._copy(folder, found)
        empty = f"{repository.full_name} has no documents in {folder.path or 'any folder'} on {on_branch}."
        await self._note(
            folder, commit=commit, synced_at=now(), unread=unread, failure=None if found else empty
        )

    async def _copy(self, folder: Folder, found: dict[str, Path]) -> list[UnreadFile]:
        copies = select(StoredDocument.name, StoredDocument.sha256).filter_by(folder_id=folder.id)
        async with self._db.read() as session:
            known = {row.name: row.sha256 for row in await session.execute(copies)}
        files = {f"{folder.repository_name}/{path}": (path, file) for path, file in found.items()}
        for name in known.keys() - files.keys():
            await self._put(folder, name, None)
        unread, added = [], []
        for name, (path, file) in files.items():
            try:
                async with self._reader:
                    new = await asyncio.to_thread(_if_changed, name, file, known.get(name))
                if new:
                    added += await self._put(folder, name, new)
            except Invalid as error:
                unread.append(UnreadFile(path=path, reason=redact(str(error)).replace(name, path)))
                await self._put(folder, name, None)  # what the file used to say is no longer true
        self._embedder.start(added)
        return unread

    async def _put(self, folder: Folder, name: str, new: NewDocument | None) -> list[int]:
        """In place of the folder's document of that name. Gives the ids that were added."""
        async with self._db.write() as session:
            await take_turn(session, folder.workspace_id)
            await Folder.find(session, folder.workspace_id, folder.id)  # it may have been removed meanwhile
            await session.execute(delete(StoredDocument).filter_by(folder_id=folder.id, name=name))
            if new is None:
                return []
            row = await new.add(
                session, workspace_id=folder.workspace_id, user_id=folder.user_id, folder_id=folder.id
            )
            await require_room(session, row)
        return [row.id]

    async def _note(self, folder: Folder, **columns: object) -> None:
        async with self._db.write() as session:
            await session.execute(update(Folder).filter_by(id=folder.id).values(**columns))


async def _documents_in(checkout: Checkout, folder: Folder) -> dict[str, Path]:
    listing = await checkout.git("--literal-pathspecs", "ls-files", "-z", "--", f"./{folder.path}")
    paths = [
        each
        for each in listing.split(b"\0")
        if PurePosixPath(os.fsdecode(each)).suffix.lower() in DOCUMENT_SUFFIXES
    ]
    if len(paths) > MAX_FILES:
        raise TooLarge(
            f"{folder.title} holds {len(paths):,} documents, and the limit is {MAX_FILES:,}. "
            "Choose a folder inside it."
        )
    return await asyncio.to_thread(
        lambda: {to_text(each): checkout.path / os.fsdecode(each) for each in paths}
    )


def _if_changed(name: str, file: Path, sha256: str | None) -> NewDocument | None:
    if file.is_symlink() or not file.is_file():
        raise Invalid(f"{name} is a link, and links are not followed.")
    with file.open("rb") as stream:
        content = stream.read(min(file.stat().st_size, MAX_FILE_BYTES + 1))
    if content.startswith(_LFS_POINTER):
        raise Invalid(f"{name} is kept in Git LFS, which Turnout does not fetch. Upload it instead.")
    if hashlib.sha256(content).hexdigest() == sha256:
        return None
    document = NewDocument(name, content)
    document.mask_secrets()  # every member may download it, and nobody chose to share this very file
    return document
