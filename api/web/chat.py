import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from api.dependencies import Paged
from api.web.pages import PageRoute, Visit, Visitor, render
from turnout.core.db.paging import Page, Paging
from turnout.intake.requests import RequestView

RECENT_CONVERSATIONS = 30
FRAME_SECONDS = 0.06
FIRST_FRAME_SECONDS = 1  # a tab that wants only one frame holds a connection until then
QUIET_FRAME_SECONDS = 5  # so that the time shown for a long wait keeps moving
CHARS_PER_SECOND = 40_000  # each frame is the whole reply, so a long one is sent less often

router = APIRouter(route_class=PageRoute)


async def _turn(visit: Visit, id: UUID) -> RequestView:
    return await visit.app.requests.get(visit.caller, id)


Turn = Annotated[RequestView, Depends(_turn)]


@router.get("/")
async def new_conversation(visit: Visit) -> Response:
    return await _chat(visit, None, Page(items=[]))


@router.get("/chat")
async def all_conversations(visit: Visit, paging: Paged) -> Response:
    return await visit.show("conversations", page=await visit.app.chat.conversations(visit.caller, paging))


@router.get("/chat/{id}")
async def conversation(visit: Visit, id: UUID, paging: Paged) -> Response:
    return await _chat(visit, id, await visit.app.chat.messages(visit.caller, id, paging))


@router.get("/memory")
async def memory(visit: Visit, paging: Paged) -> Response:
    return await visit.show("memory", page=await visit.app.memories.page(visit.caller, paging))


@router.get("/requests/{id}")
async def request(visit: Visit, turn: Turn) -> Response:
    run = await visit.app.runs.get(visit.caller, turn.run_id) if turn.run_id else None
    return await visit.show("request", turn=turn, run=run, agents=await visit.agents())


async def _chat(visit: Visitor, id: UUID | None, turns: Page[RequestView]) -> Response:
    app, caller = visit.app, visit.caller
    return await visit.show(
        "chat",
        conversation_id=id,
        turns=turns,
        conversations=await app.chat.conversations(caller, Paging(RECENT_CONVERSATIONS)),
        agents=await visit.agents(),
        recipes=[each for each in (await app.workflows.page(caller, Paging())).items if each.steps],
        suggested=[] if id else (await app.agents.page(caller, Paging(6))).items,
        has_model=bool(id) or await app.models.is_set(caller.workspace_id),
    )


@router.get("/requests/{id}/live", response_class=EventSourceResponse)
async def live_reply(visit: Visit, turn: Turn) -> AsyncIterator[ServerSentEvent]:
    """The reply as HTML, whole each time, so that a reconnection has nothing to resume. The last is over."""
    agents = await visit.agents()
    tokens: list[str] = []
    news, is_stale, notice = asyncio.Event(), False, ""

    async def listen() -> None:
        nonlocal is_stale, notice
        async for event in visit.app.events.follow(visit.caller, turn.id):
            notice = event.data["text"] if event.kind == "retry" else ""
            if event.kind == "token":
                tokens.append(event.data["text"])
            elif event.kind == "reset":
                tokens.clear()
            else:
                is_stale = True
            news.set()

    listening = asyncio.create_task(listen())
    listening.add_done_callback(lambda _: news.set())
    patience = FIRST_FRAME_SECONDS
    try:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), patience)
            if listening.done():
                await listening
            is_quiet = not news.is_set()
            news.clear()
            if is_stale or is_quiet:
                is_stale = False
                turn = await visit.app.requests.get(visit.caller, turn.id)
            said, patience = "".join(tokens), QUIET_FRAME_SECONDS
            html = await render("reply", turn=turn, said=said, notice=notice, agents=agents, me=visit.caller)
            yield ServerSentEvent(data={"html": html})
            if turn.is_over:
                return
            await asyncio.sleep(max(FRAME_SECONDS, len(said) / CHARS_PER_SECOND))
    finally:
        listening.cancel()
