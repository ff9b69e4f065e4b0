from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Header

from api.dependencies import App, Paged, Who
from api.sse import EventStream, frame
from turnout.chat.events import Event
from turnout.chat.service import ChatMessage, ConversationView
from turnout.core.db.paging import Page
from turnout.intake.requests import RequestView

router = APIRouter(prefix="/api", tags=["Chat"])


@router.post("/chat", response_class=EventStream)
async def chat(app: App, caller: Who, message: ChatMessage) -> EventStream:
    """Streams the decision, the reply, then `done`. Resume at /api/requests/{id}/stream."""
    sent = await app.chat.send(caller, message)
    headers = {"X-Request-Id": str(sent.request_id), "X-Conversation-Id": str(sent.conversation_id)}
    accepted = Event("accepted", sent.model_dump(mode="json"))
    return EventStream(_frames(app.events.follow(caller, sent.request_id), accepted), headers)


@router.get("/requests/{id}/stream", response_class=EventStream)
async def follow_request(
    app: App,
    caller: Who,
    id: UUID,
    last_event_id: Annotated[str | None, Header(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")] = None,
) -> EventStream:
    """A request's events from the start, or after Last-Event-ID."""
    await app.requests.get(caller, id)  # a refusal must come before the stream's 200
    return EventStream(_frames(app.events.follow(caller, id, last_event_id)))


@router.get("/conversations")
async def list_conversations(app: App, caller: Who, paging: Paged) -> Page[ConversationView]:
    """The caller's own, the latest first."""
    return await app.chat.conversations(caller, paging)


@router.get("/conversations/{id}/messages")
async def list_messages(app: App, caller: Who, id: UUID, paging: Paged) -> Page[RequestView]:
    """Each turn with its decision and reply, the newest first."""
    return await app.chat.messages(caller, id, paging)


@router.delete("/conversations/{id}", status_code=204)
async def delete_conversation(app: App, caller: Who, id: UUID) -> None:
    await app.chat.delete(caller, id)


async def _frames(events: AsyncIterator[Event], first: Event | None = None) -> AsyncIterator[str]:
    if first:
        yield frame(first.data, kind=first.kind)
    async for event in events:
        yield frame(event.data, kind=event.kind, id=event.id)
