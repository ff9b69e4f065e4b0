"""Posts each message once, however often the task is retried."""

import hashlib
import json
from contextlib import suppress
from uuid import UUID

from sqlalchemy import delete, select, update

from turnout.channels.tables import OwnMessage, Task
from turnout.core.db.database import Database
from turnout.core.errors import Conflict, RateLimited, Refused
from turnout.core.roles.channel import Channel, Part, Post, Posted, Pressed, Thread, TokenRefused

BLANK = Post(notes=["…"])


class Outbox:
    """A channel has no way to post once only, but an edit can be repeated.

    So a post whose outcome is unknown is looked for by its marker. Where the channel will not let us look, it
    is posted again: and that is why a reply goes out as a stub, and gets its words by an edit.
    """

    def __init__(self, db: Database, channel: Channel, task: Task) -> None:
        self._db = db
        self._channel = channel
        self._task = task

    async def put(
        self,
        key: str,
        thread: Thread,
        post: Post,
        *,
        stub: Post | None = None,
        request_id: UUID | None = None,
    ) -> Posted:
        """Posts what has this key, or brings it up to date. Gives its first message."""
        known = await self._known(key)
        parts = self._channel.parts(post)
        parts += self._channel.parts(BLANK) * (len(known) - len(parts))
        shown = []
        for number, part in enumerate(parts):
            row = known.get(number)
            posted = row and await self._where(row, thread)
            if not (row and posted):
                first = self._channel.parts(stub if number == 0 else BLANK)[0] if stub else part
                row, posted = await self._post(key, number, thread, first, request_id)
            if row.digest != _digest(part):
                try:
                    await self._edit(row, posted, part)
                except Refused:  # somebody deleted it, or this workspace allows no edits
                    # A button press is no reason to post the whole reply again.
                    if isinstance(self._task.matter, Pressed):
                        raise Conflict("That is done, but the reply can no longer be edited.") from None
                    _, posted = await self._post(key, number, thread, part, request_id)
            shown.append(posted)
        return shown[0]

    async def preview(self, key: str, post: Post) -> None:
        """Shows as much of a draft as fits the messages that are there."""
        known = await self._known(key)
        for number, part in enumerate(self._channel.parts(post)):
            row = known.get(number)
            if row and row.place and row.posted_id and row.digest != _digest(part):
                await self._edit(row, Posted(row.place, row.posted_id), part)

    async def has(self, key: str) -> bool:
        return any(row.posted_id for row in (await self._known(key)).values())

    async def tell(self, thread: Thread, person: str, text: str) -> None:
        """A message that only one person sees, where the channel allows that."""
        try:
            await self._channel.whisper(thread, person, text)
        except Refused:
            await self.put(f"told/{self._task.id}", thread, Post(notes=[text]))

    async def _known(self, key: str) -> dict[int, OwnMessage]:
        rows = select(OwnMessage).filter_by(connection_id=self._task.connection_id, key=key)
        async with self._db.read() as session:
            return {row.part: row for row in await session.scalars(rows)}

    async def _where(self, row: OwnMessage, thread: Thread) -> Posted | None:
        if row.place and row.posted_id:
            return Posted(row.place, row.posted_id)
        with suppress(Refused):
            if found := await self._channel.find(thread, row.marker.hex):
                await self._save(row, place=found.place, posted_id=found.id)
                return found
        return None

    async def _post(
        self, key: str, number: int, thread: Thread, part: Part, request_id: UUID | None
    ) -> tuple[OwnMessage, Posted]:
        place = {"connection_id": self._task.connection_id, "key": key, "part": number}
        row = OwnMessage(
            workspace_id=self._task.workspace_id, request_id=request_id, digest=_digest(part), **place
        )
        async with self._db.write() as session:
            await session.execute(delete(OwnMessage).filter_by(**place))
            session.add(row)
        try:
            posted = await self._channel.post(thread, part, row.marker.hex)
        except (RateLimited, Refused, TokenRefused):
            # It was certainly not posted, so a retry need not search for it.
            async with self._db.write() as session:
                await session.execute(delete(OwnMessage).filter_by(marker=row.marker))
            raise
        await self._save(row, place=posted.place, posted_id=posted.id)
        return row, posted

    async def _edit(self, row: OwnMessage, posted: Posted, part: Part) -> None:
        await self._channel.edit(posted, part)
        await self._save(row, digest=_digest(part))

    async def _save(self, row: OwnMessage, **values: str) -> None:
        async with self._db.write() as session:
            await session.execute(update(OwnMessage).filter_by(marker=row.marker).values(values))


def _digest(part: Part) -> str:
    return hashlib.sha256(json.dumps(part, sort_keys=True).encode()).hexdigest()[:32]
