"""Keeps a request's reply in its thread up to date, from the placeholder to the finished text."""

import re
import time
from contextlib import suppress
from uuid import UUID

from sqlalchemy import select

from turnout.agents.tables import Agent
from turnout.channels import reply_posts
from turnout.channels.visit import Visit
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Refused, Unavailable
from turnout.core.redaction import redact
from turnout.core.roles.channel import Post, Thread
from turnout.core.settings import Settings
from turnout.core.streams import END, Streams
from turnout.intake.requests import Requests, RequestView
from turnout.workspaces.rates import RateLimiter

DRAFT_SECONDS = 1
DRAFTS_PER_MINUTE = 30  # for a connection. Slack allows 50 edits, and finished replies need the rest
LONGEST_UNREAD_SECONDS = 10  # Redis may be down
LOOK_AGAIN_SECONDS = 60  # in case a request that waits for a confirmation is cancelled

_WHOLE_WORDS = re.compile(r".*\s", re.DOTALL)


class Replies:
    def __init__(
        self, settings: Settings, db: Database, requests: Requests, streams: Streams, limiter: RateLimiter
    ) -> None:
        self._public_url = settings.public_url
        self._db = db
        self._requests = requests
        self._streams = streams
        self._limiter = limiter

    async def follow(self, visit: Visit, thread: Thread, request_id: UUID) -> float | None:
        """None once the reply is whole; else how many seconds to wait for the person's confirmation."""
        if not await visit.outbox.has(_key(request_id)):
            await self._put(visit, thread, request_id, reply_posts.WORKING)
        watch, drafted, quiet_until = _Watch(self._streams, request_id), None, 0.0
        request, said = await self._read(visit, request_id), await self._streams.text(request_id)
        while not (request.is_over or request.run_id):
            for call in request.tool_calls:
                if call.status == "awaiting_confirmation" and call.expires_at and call.expires_at > now():
                    question = reply_posts.question(request, redact(said), call)
                    await self._put(visit, thread, request_id, question)
                    return min(max((call.expires_at - now()).total_seconds(), 0.1), LOOK_AGAIN_SECONDS)
            words = _WHOLE_WORDS.match(said)  # a secret that is cut off would not be redacted
            draft = reply_posts.draft(request, redact(words[0]) if words else "")
            if request.decision and draft != drafted and time.monotonic() > quiet_until:
                try:
                    with suppress(Refused):
                        await self._limiter.admit("draft", str(visit.task.connection_id), DRAFTS_PER_MINUTE)
                        await visit.outbox.preview(_key(request_id), draft)
                    drafted = draft
                except Unavailable as error:  # skipping one draft does no harm
                    quiet_until = time.monotonic() + (error.retry_after or 0)
            news = await watch.pause()
            if news - {"token"} or watch.is_look_due():
                request = await self._read(visit, request_id)
            if news:
                said = await self._streams.text(request_id)
        await self._show(visit, thread, request)
        return None

    async def finish(self, visit: Visit, thread: Thread, request_id: UUID, correction: str = "") -> None:
        await self._show(visit, thread, await self._read(visit, request_id), correction)

    async def _show(self, visit: Visit, thread: Thread, request: RequestView, correction: str = "") -> None:
        agents = select(Agent.id, Agent.name).filter_by(workspace_id=visit.task.workspace_id)
        async with self._db.read() as session:
            names = dict((await session.execute(agents.order_by(Agent.name))).all())
        post = reply_posts.finished(request, names, correction, self._public_url)
        await self._put(visit, thread, request.id, post)

    async def _read(self, visit: Visit, request_id: UUID) -> RequestView:
        return await self._requests.get(Caller.operator(visit.task.workspace_id), request_id)

    async def _put(self, visit: Visit, thread: Thread, request_id: UUID, post: Post) -> None:
        await visit.outbox.put(
            _key(request_id), thread, post, stub=reply_posts.WORKING, request_id=request_id
        )


class _Watch:
    """Saves database reads: the request is read when its stream has an event, and otherwise rarely."""

    def __init__(self, streams: Streams, request_id: UUID) -> None:
        self._streams = streams
        self._request_id = request_id
        self._position = "0"
        self._began = self._looked = time.monotonic()

    async def pause(self) -> set[str]:
        """Until the next draft is due, or the work has ended. Gives the kinds of entry that came."""
        due, kinds = time.monotonic() + DRAFT_SECONDS, set[str]()
        while END not in kinds and (left := due - time.monotonic()) > 0:
            entries = await self._streams.read(self._request_id, self._position, wait=left)
            self._position = entries[-1][0] if entries else self._position
            kinds |= {kind for _, kind, _ in entries}
        return kinds

    def is_look_due(self) -> bool:
        moment = time.monotonic()
        if moment - self._looked < min((moment - self._began) / 2, LONGEST_UNREAD_SECONDS):
            return False
        self._looked = moment
        return True


def _key(request_id: UUID) -> str:
    return f"reply/{request_id}"
