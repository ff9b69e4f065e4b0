from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Header, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from api.dependencies import App, IdempotencyKey, Paged, Who
from turnout.chat.service import ChatMessage, ConversationView, Sent
from turnout.core.db.paging import Page
from turnout.intake.requests import RequestView

router = APIRouter(prefix="/api", tags=["Chat"])


# A stream's 200 goes out before its function runs, so whatever may be refused is done in a dependency.
async def _send(
    app: App, caller: Who, message: ChatMessage, response: Response, idempotency_key: IdempotencyKey = None
) -> Sent:
    sent = await app.chat.send(caller, message, idempotency_key)
    response.headers.update(
        {"X-Request-Id": str(sent.request_id), "X-Conversation-Id": str(sent.conversation_id)}
    )
    return sent


async def _visible_request(app: App, caller: Who, id: UUID) -> RequestView:
    return await app.requests.get(caller, id)


@router.post("/chat", response_class=EventSourceResponse)
async def chat(
    app: App, caller: Who, sent: Annotated[Sent, Depends(_send)]
) -> AsyncIterator[ServerSentEvent]:
    """Streams the decision, the reply, then `done`. Resume at /api/requests/{id}/stream."""
    yield ServerSentEvent(event="accepted", data=sent)
    async for event in app.events.follow(caller, sent.request_id):
        yield ServerSentEvent(event=event.kind, data=event.data, id=event.id)


@router.get("/requests/{id}/stream", response_class=EventSourceResponse)
async def follow_request(
    app: App,
    caller: Who,
    request: Annotated[RequestView, Depends(_visible_request)],
    last_event_id: Annotated[str | None, Header(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")] = None,
) -> AsyncIterator[ServerSentEvent]:
    """A request's events from the start, or after Last-Event-ID."""
    async for event in app.events.follow(caller, request.id, last_event_id):
        yield ServerSentEvent(event=event.kind, data=event.data, id=event.id)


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
