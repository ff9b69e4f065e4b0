from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.outcomes import unreported, with_outcomes
from turnout.core.requests import Request
from turnout.llm.messages import Message

MAX_TURNS = 50


async def history_of(session: AsyncSession, request: Request) -> list[Message]:
    """What was said before this request, whichever agents answered."""
    if not (request.conversation_id and request.turn):
        return [
            await with_outcomes(session, request, Message.model_validate(each))
            for each in request.history or []
        ]
    earlier = select(Request).where(
        Request.conversation_id == request.conversation_id, Request.turn < request.turn
    )
    turns = await session.scalars(earlier.order_by(Request.turn.desc()).limit(MAX_TURNS))
    history = []
    for turn in reversed(turns.all()):
        reply = (turn.result or "(I could not answer that.)") + await unreported(session, turn)
        history += [
            Message(role="user", content=turn.envelope.content),
            Message(role="assistant", content=reply),
        ]
    return history


def latest_that_fit(history: Sequence[Message], room: int) -> list[Message]:
    """The newest messages within `room` characters, starting with one of the user's."""
    start = len(history)
    for index in reversed(range(len(history))):
        room -= len(history[index].content)
        if room < 0:
            break
        if history[index].role == "user":
            start = index
    return list(history[start:])
