from collections.abc import Sequence

from sqlalchemy import Select, exists, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import aliased

from turnout.agents.outcomes import unreported, with_outcomes
from turnout.agents.tools.tables import Call
from turnout.core.requests import Request
from turnout.llm.messages import Message

MAX_TURNS = 50
MEMORY_TOOLS = ("recall_memory", "store_memory")


def earlier_turns(request: Request) -> Select[Request]:
    """The newest first. In a shared conversation, a person's turns are private once one used their memory.

    A later reply can repeat it, with no tool.
    """
    theirs = aliased(Request)
    used_memory = exists().where(
        (theirs.conversation_id == Request.conversation_id) & (theirs.user_id == Request.user_id),
        theirs.turn <= Request.turn,
        Call.request_id == theirs.id,
        Call.name.in_(MEMORY_TOOLS),
    )
    return (
        select(Request)
        .where(Request.conversation_id == request.conversation_id, Request.turn < request.turn)
        .where((Request.user_id == request.user_id) | ~used_memory)
        .order_by(Request.turn.desc())
    )


async def history_of(session: AsyncSession, request: Request) -> list[Message]:
    """What was said before this request, whichever agents answered."""
    if not (request.conversation_id and request.turn):
        return [
            await with_outcomes(session, request, Message.model_validate(each))
            for each in request.history or []
        ]
    history = []
    for turn in reversed((await session.scalars(earlier_turns(request).limit(MAX_TURNS))).all()):
        sender = turn.envelope.user
        who = "" if sender.id == request.user_id else f"({sender.name or 'Somebody else'} wrote:) "
        no_reply = "(I could not answer that.)" if turn.is_over else "(I have not finished that yet.)"
        history += [
            Message(role="user", content=who + turn.envelope.content),
            Message(role="assistant", content=(turn.result or no_reply) + await unreported(session, turn)),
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
