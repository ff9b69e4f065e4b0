"""Which corrections apply to a message, and for whom."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.envelope import RequestEnvelope
from turnout.routing.alike import digest
from turnout.routing.decision import RoutingDecision
from turnout.routing.excerpts import is_brief
from turnout.routing.learned import Source
from turnout.routing.tables import Lesson

CORRECTIONS_FOR_EVERYONE = 2

_ALIKE = (
    select(Lesson.agent_id, Lesson.user_id, Lesson.previous_agent_id)
    .filter_by(workspace_id=bindparam("workspace"), message_hash=bindparam("hash"), source=Source.CORRECTION)
    .order_by(Lesson.id.desc())
)


class Correction(NamedTuple):
    agent_id: int | None
    user_id: str | None


async def by_correction(session: AsyncSession, envelope: RequestEnvelope) -> RoutingDecision | None:
    """The sender's own latest correction outranks other people's."""
    made = await made_for(session, envelope, envelope.previous_agent_id)
    if own := next((each.agent_id for each in made if each.user_id == envelope.user.id), None):
        return RoutingDecision.to("correction", "The sender corrected this message's route.", agent_id=own)
    if agreed := agreed_on(made):
        reasoning = "People corrected this message's route more than once."
        return RoutingDecision.to("correction", reasoning, agent_id=agreed)
    return None


async def made_for(
    session: AsyncSession, envelope: RequestEnvelope, previous_agent_id: int | None
) -> list[Correction]:
    """Those that apply to the message when it follows that agent's answer, the newest first."""
    alike = await session.execute(
        _ALIKE, {"workspace": envelope.workspace_id, "hash": digest(envelope.content)}
    )
    may_be_a_reply = previous_agent_id and is_brief(envelope.content)
    return [
        Correction(agent_id, user_id)
        for agent_id, user_id, previous in alike
        # A correction of "yes" after one agent's answer does not apply after another's.
        if not (may_be_a_reply and agent_id == previous != previous_agent_id)
    ]


def agreed_on(made: Sequence[Correction]) -> int | None:
    """Of the agents that enough corrections name, the one that was named last."""
    named = Counter(each.agent_id for each in made)
    return next((id for id, times in named.items() if times >= CORRECTIONS_FOR_EVERYONE), None)
