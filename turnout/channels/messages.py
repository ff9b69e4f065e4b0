"""A message in a thread becomes a turn of that thread's conversation."""

from uuid import uuid5

from turnout.channels.replies import Replies
from turnout.channels.tables import AskedAgain
from turnout.channels.visit import Visit
from turnout.chat.service import Chat
from turnout.core.db.database import Database
from turnout.core.errors import Forbidden, Invalid, NotFound
from turnout.core.fields import checked
from turnout.core.jobs import Runner, Timing
from turnout.core.requests import Request
from turnout.core.roles.channel import Post, Said
from turnout.core.settings import Settings
from turnout.intake.requests import NewRequest

NO_WORDS = "Write your question in the message itself: Turnout reads no attached files."


class Messages:
    def __init__(
        self, settings: Settings, db: Database, chat: Chat, replies: Replies, runner: Runner
    ) -> None:
        self._timing = Timing.of(settings)
        self._db = db
        self._chat = chat
        self._replies = replies
        self._runner = runner

    async def answer(self, visit: Visit, message: Said | AskedAgain) -> float | None:
        task = visit.task
        if task.request_id:
            async with self._db.read() as session:
                request = await Request.find(session, task.workspace_id, task.request_id)
        elif taken := await self._take(visit, message):
            request = taken
            await visit.save(request_id=request.id)
        else:
            return None
        if request.status == "pending":
            await self._runner.start_routing(request.job(self._timing))
        return await self._replies.follow(visit, message.thread, request.id)

    async def _take(self, visit: Visit, message: Said | AskedAgain) -> Request | None:
        """None if there is nothing to route. The sender has then been told why, if they spoke to us."""
        task = visit.task
        if isinstance(message, Said):
            content, agent_id = await visit.channel.words(message), None
        else:
            content, agent_id = message.content, message.agent_id
        is_addressed = isinstance(message, AskedAgain) or message.is_addressed
        if content is None or not (content or is_addressed):
            return None
        try:
            if not (caller := await visit.caller(message.person)):
                return None
        except Forbidden as refusal:
            if is_addressed:
                await visit.outbox.tell(message.thread, message.person, str(refusal))
                # Else a refused mention would make Turnout answer the rest of that thread.
                await visit.save(lane="refused")
            return None
        try:
            if not content:
                raise Invalid(NO_WORDS)
            new = checked(NewRequest, content=content, agent_id=agent_id)
            conversation_id = uuid5(task.workspace_id, f"{task.connection_id}/{task.lane}")
            return await self._chat.join(
                caller, new, conversation_id, visit.credentials.source, f"channel:{task.id}"
            )
        except (Invalid, NotFound) as error:
            await visit.outbox.put(f"refused/{task.id}", message.thread, Post(notes=[str(error)]))
            return None
