import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from textwrap import shorten
from uuid import UUID, uuid4

from pydantic import BaseModel, Field
from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.history import earlier_turns, latest_that_fit
from turnout.agents.tables import Agent
from turnout.chat.errands import is_errand
from turnout.chat.tables import Conversation
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Filling, Page, Paging, read_page
from turnout.core.envelope import ChannelSource
from turnout.core.errors import Conflict, NotFound, Unavailable
from turnout.core.fields import View
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.settings import Settings
from turnout.intake.requests import KEY_REUSED, NewRequest, Requests, RequestView
from turnout.llm.messages import Message
from turnout.routing.follow_ups import after_reply
from turnout.routing.tables import Decision
from turnout.workspaces.rates import RateLimiter

TITLE_CHARS = 80
SHARED = "shared"  # as a conversation's owner, which no user's id equals
RECENT_REQUESTS = 2000  # of one key, which a front end may share among all its users
SAME_REPLIES = 50


class ChatMessage(NewRequest):
    conversation_id: UUID | None = Field(None, description="Leave out to start a conversation.")


class Sent(BaseModel):
    request_id: UUID
    conversation_id: UUID


class ConversationView(View):
    id: UUID
    title: str
    turns: int
    created_at: datetime
    updated_at: datetime


class Chat:
    """A conversation is its starter's alone, and runs one turn at a time."""

    def __init__(self, settings: Settings, db: Database, requests: Requests, limiter: RateLimiter) -> None:
        self._settings = settings
        self._db = db
        self._requests = requests
        self._limiter = limiter

    async def send(self, caller: Caller, message: ChatMessage, idempotency_key: str | None = None) -> Sent:
        """Answers once the routing has started."""
        request = await self._admit(caller, message, idempotency_key=idempotency_key)
        try:
            async with self._db.write() as session:
                await message.find(session, caller.workspace_id)
                conversation = await self._next_turn(session, caller, message.conversation_id, request)
                session.add(request)
                await session.flush()
                conversation.latest_request, conversation.updated_at = request.number, now()
        except (Conflict, IntegrityError):  # this may be a repeat of the message that is being answered
            if first := await self._requests.earlier(request):
                return _sent_before(first, message)
            raise
        try:
            await self._requests.launch(request)
        except Unavailable:
            if not message.conversation_id:
                await self.delete(caller, conversation.id)
            raise
        return Sent(request_id=request.id, conversation_id=conversation.id)

    async def send_after(
        self,
        caller: Caller,
        message: NewRequest,
        history: Sequence[Message],
        *,
        without_tools: bool,
        idempotency_key: str | None,
    ) -> UUID:
        """For a client that keeps the conversation itself. Gives the request's id."""
        if is_errand(message.content, history):
            without_tools = True
            if not message.agent_id:  # routing an errand would cost a call, and give the router a bad example
                default = select(Agent.id).filter_by(workspace_id=caller.workspace_id, is_default=True)
                async with self._db.read() as session:
                    message = message.model_copy(update={"agent_id": await session.scalar(default)})
        request = await self._admit(caller, message, idempotency_key=idempotency_key)
        request.envelope = request.envelope.model_copy(update={"without_tools": without_tools})
        room = self._settings.max_prompt_chars
        instructions = [each for each in history if each.role == "system"]
        dialogue = latest_that_fit([each for each in history if each.role != "system"], room)
        request.history = await asyncio.to_thread(
            lambda: [
                {"role": each.role, "content": redact(each.content[:room])}
                for each in instructions[:10] + dialogue
            ]
        )
        try:
            async with self._db.write() as session:
                await message.find(session, caller.workspace_id)
                if dialogue and dialogue[-1].role == "assistant":
                    await _link(session, request, await _last_turn(session, request, request.history))
                session.add(request)
        except IntegrityError:
            if not (first := await self._requests.earlier(request)):
                raise
            if first.history != request.history:
                raise Conflict(KEY_REUSED) from None
            return first.id
        await self._requests.launch(request)
        return request.id

    async def join(
        self, caller: Caller, message: NewRequest, conversation_id: UUID, source: ChannelSource, key: str
    ) -> Request:
        """Stores a turn of a conversation that several people share, once for each `key`. Starts nothing."""
        async with self._db.read() as session:
            if known := await session.scalar(Request.of(caller.workspace_id).filter_by(delivery_key=key)):
                return known
        request = await self._admit(caller, message, source)
        request.delivery_key = key
        async with self._db.write() as session:
            await message.find(session, caller.workspace_id)
            conversation = await session.get(Conversation, conversation_id, with_for_update=True)
            conversation = conversation or await _start(session, request, SHARED, conversation_id)
            _add_turn(conversation, request)
            await _link(session, request, await session.scalar(earlier_turns(request).limit(1)))
            session.add(request)
            await session.flush()
            conversation.latest_request, conversation.updated_at = request.number, now()
        return request

    async def conversations(self, caller: Caller, paging: Paging) -> Page[ConversationView]:
        mine = Conversation.of(caller.workspace_id).filter_by(user_id=caller.user.id)
        async with self._db.read() as session:
            return await read_page(
                session,
                mine,
                Conversation.latest_request,
                paging,
                ConversationView.model_validate,
                newest_first=True,
            )

    async def messages(self, caller: Caller, conversation_id: UUID, paging: Paging) -> Page[RequestView]:
        """Each turn with its decision and reply, the newest first."""
        async with self._db.read() as session:
            await _own(session, caller, conversation_id)
            turns = select(Request).filter_by(conversation_id=conversation_id)
            page = await read_page(
                session, turns, Request.number, paging, lambda row: (row.number, row.id), newest_first=True
            )
        turns_shown = Filling[RequestView](paging)
        for number, id in page.items:
            turns_shown.add(await self._requests.get(caller, id))
            if turns_shown.is_full and id != page.items[-1][1]:
                return Page(items=turns_shown.items, next_cursor=str(number))
        return Page(items=turns_shown.items, next_cursor=page.next_cursor)

    async def delete(self, caller: Caller, conversation_id: UUID) -> None:
        """A reply under way is stopped. Its requests stay in the workspace's audit trail."""
        async with self._db.write() as session:
            await _own(session, caller, conversation_id, lock=True)
            turns = update(Request).filter_by(conversation_id=conversation_id).values(conversation_id=None)
            unfinished = [
                each.id for each in await session.scalars(turns.returning(Request)) if not each.is_over
            ]
            await session.execute(delete(Conversation).filter_by(id=conversation_id))
        for request_id in unfinished:
            with suppress(Conflict):  # it has just ended, or is a triage, which belongs to its ticket
                await self._requests.cancel(caller, request_id)

    async def _admit(
        self,
        caller: Caller,
        message: NewRequest,
        source: ChannelSource = ChannelSource.CHATBOT,
        *,
        idempotency_key: str | None = None,
    ) -> Request:
        who = f"{caller.workspace_id}:{caller.user.id}"
        await self._limiter.admit("chat", who, self._settings.chat_rate_per_minute)
        return self._requests.draft(caller, message, source, idempotency_key)

    async def _next_turn(
        self, session: AsyncSession, caller: Caller, conversation_id: UUID | None, request: Request
    ) -> Conversation:
        if conversation_id:
            conversation = await _own(session, caller, conversation_id, lock=True)
            turns = select(Request).filter_by(conversation_id=conversation_id)
            last = await session.scalar(turns.order_by(Request.turn.desc()).limit(1))
            if last and not last.is_over:
                raise Conflict(
                    f"The last message (request {last.id}) is still being answered. Wait, or cancel it."
                )
            await _link(session, request, last)
        else:
            conversation = await _start(session, request, caller.user.id, uuid4())
        _add_turn(conversation, request)
        return conversation


def _sent_before(first: Request, message: ChatMessage) -> Sent:
    id = first.envelope.conversation_id
    if not id or message.conversation_id != (None if first.turn == 1 else id):
        raise Conflict(KEY_REUSED)
    return Sent(request_id=first.id, conversation_id=id)


async def _start(session: AsyncSession, first: Request, owner: str, id: UUID) -> Conversation:
    content = first.envelope.content[: TITLE_CHARS * 4]
    title = shorten(content, TITLE_CHARS, placeholder="…").removeprefix("…") or content[:TITLE_CHARS]
    conversation = Conversation(id=id, workspace_id=first.workspace_id, user_id=owner, title=title)
    session.add(conversation)
    await session.flush()
    return conversation


def _add_turn(conversation: Conversation, request: Request) -> None:
    conversation.turns += 1
    request.conversation_id, request.turn = conversation.id, conversation.turns
    request.envelope = request.envelope.model_copy(update={"conversation_id": conversation.id})


async def _own(session: AsyncSession, caller: Caller, id: UUID, *, lock: bool = False) -> Conversation:
    conversation = await Conversation.find(session, caller.workspace_id, id, lock=lock)
    if conversation.user_id != caller.user.id:
        raise NotFound(f"You have no conversation with id {id}.")
    return conversation


async def _last_turn(
    session: AsyncSession, request: Request, history: Sequence[dict[str, str]]
) -> Request | None:
    """The sender's request that gave the last reply. Of several, one that asked the same question."""
    asked, said = (each["content"].strip() for each in history[-2:])
    mine = select(Request.number).filter_by(workspace_id=request.workspace_id, user_id=request.user_id)
    recent = Request.number.in_(mine.order_by(Request.number.desc()).limit(RECENT_REQUESTS))
    same = select(Request).where(recent, Request.result.contains(said[:1000], autoescape=True))
    found = await session.scalars(same.order_by(Request.number.desc()).limit(SAME_REPLIES))
    replies = [each for each in found if (each.result or "").strip() == said]
    return max(replies, key=lambda each: each.envelope.content.strip() == asked, default=None)


async def _link(session: AsyncSession, request: Request, last: Request | None) -> None:
    """Tell the router who answered last, or who should have, and how that answer ended."""
    if last and (
        decision := await session.scalar(select(Decision).filter_by(request_id=last.id, round=last.round))
    ):
        agent_id = decision.corrected_agent_id or decision.agent_id
        doubted = decision.doubted and not decision.was_corrected
        request.envelope = after_reply(request.envelope, agent_id, last.result or "", doubted=doubted)
