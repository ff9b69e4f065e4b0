"""Tells a later turn the outcome of tool calls that an earlier reply does not report."""

import re
from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tools.tables import Call
from turnout.agents.tools.tool import Permission
from turnout.core.requests import Request
from turnout.llm.messages import Message

NO_ANSWER = "[The model ended without an answer.]"

_QUESTION = re.compile(r"/api/tool-calls/([0-9]{1,9})/confirmation")
_CHANGES = Call.permission.in_((Permission.WRITE, Permission.DESTRUCTIVE))


async def unreported(session: AsyncSession, turn: Request) -> str:
    """A note on the turn's changes, to append to a reply that broke off."""
    if turn.work_status == "succeeded" and not (turn.result or "").endswith(NO_ANSWER):
        return ""
    made = Call.of(turn.workspace_id).filter_by(request_id=turn.id).where(_CHANGES).order_by(Call.id)
    return _note((await session.scalars(made)).all())


async def with_outcomes(session: AsyncSession, request: Request, said: Message) -> Message:
    """Adds the outcomes of confirmations, which a history that the client keeps does not hold."""
    if said.role != "assistant" or not (asked := _QUESTION.search(said.content)):
        return said
    own = Call.of(request.workspace_id).filter_by(user_id=request.user_id)
    turn = own.filter_by(id=int(asked[1])).with_only_columns(Call.request_id).correlate(None)
    made = own.where(Call.request_id.in_(turn), _CHANGES).order_by(Call.id)
    return said.model_copy(update={"content": said.content + _note((await session.scalars(made)).all())})


def _note(calls: Sequence[Call]) -> str:
    lines = "".join(f"\n- {call.description[:300]} ({call.name}): {call.status}" for call in calls)
    return lines and f"\n\nWhat became of the changes that I asked for:{lines}"
