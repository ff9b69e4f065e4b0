"""How people teach the router: corrections, imported examples, and the learned tier's switch."""

import asyncio
from collections import Counter
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import bindparam, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tables import Agent
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.errors import Conflict, NotFound
from turnout.core.fields import Id, Input, View
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.routing.alike import digest
from turnout.routing.follow_ups import is_follow_up
from turnout.routing.labelled import parse_labelled
from turnout.routing.learned import Source
from turnout.routing.tables import MAX_LESSON_CHARS, Decision, Lesson
from turnout.workspaces.changes import record
from turnout.workspaces.routing_state import RoutingState, count

CORRECTIONS_THAT_DECIDE = 2

_CORRECTIONS = (
    select(Lesson.agent_id)
    .filter_by(workspace_id=bindparam("workspace"), message_hash=bindparam("hash"), source=Source.CORRECTION)
    .order_by(Lesson.id.desc())
)


class NewCorrection(Input):
    request_id: UUID
    correct_agent_id: Id


class CorrectionView(NewCorrection):
    decides: bool = Field(description="Alike messages now go to this agent for good.")


class Imported(BaseModel):
    examples: int
    new: int = Field(description="Those that were not there already.")


class LearningChanges(Input):
    learning: bool


class LearningView(View):
    learning: bool
    version: int = Field(description="Of the classifier. 0 until there is one.")
    trained_on: int
    trained_at: datetime | None
    edits: int = Field(description="Changes by people that it has yet to learn.")
    answers: int = Field(description="Answers of the model that it has yet to learn.")


async def corrected_agent(session: AsyncSession, workspace_id: UUID, content: str) -> int | None:
    """Of the agents that enough corrections name for this message, the one that was named last."""
    named = await session.scalars(_CORRECTIONS, {"workspace": workspace_id, "hash": digest(content)})
    return next((id for id, times in Counter(named).items() if times >= CORRECTIONS_THAT_DECIDE), None)


def lesson(workspace_id: UUID, source: Source, text: str, agent_id: int | None) -> dict[str, object]:
    message = {"text": text[:MAX_LESSON_CHARS], "message_hash": digest(text)}
    return {"workspace_id": workspace_id, "source": source, "agent_id": agent_id, **message}


class Lessons:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def correct(self, caller: Caller, new: NewCorrection) -> CorrectionView:
        """A request has one correction: a later one replaces it."""
        workspace_id = caller.workspace_id
        async with self._db.write() as session:
            request = await Request.sent_by(session, caller, new.request_id, lock=True)
            await Agent.find(session, workspace_id, new.correct_agent_id)
            decision = await session.scalar(
                select(Decision).filter_by(request_id=request.id, round=request.round)
            )
            if decision is None:
                raise Conflict("That request has not been routed, so there is nothing to correct.")
            decision.was_corrected, decision.corrected_agent_id = True, new.correct_agent_id
            content = request.envelope.content
            # "Yes" belongs to no agent, whichever should have had it this time.
            if decision.tier != "conversation" and not is_follow_up(content, last_reply=""):
                await session.execute(delete(Lesson).filter_by(corrected_request_id=request.id))
                taught = lesson(workspace_id, Source.CORRECTION, content, new.correct_agent_id)
                session.add(Lesson(**taught, corrected_request_id=request.id))
                await count(session, workspace_id, edits=1)
            decides = await corrected_agent(session, workspace_id, content) == new.correct_agent_id
        return CorrectionView(**dict(new), decides=decides)

    async def withdraw(self, caller: Caller, request_id: UUID) -> None:
        async with self._db.write() as session:
            await Request.sent_by(session, caller, request_id, lock=True)
            corrected = update(Decision).filter_by(request_id=request_id, was_corrected=True)
            restored = corrected.values(was_corrected=False, corrected_agent_id=None).returning(Decision.id)
            if not await session.scalar(restored):
                raise NotFound("That request has no correction.")
            await session.execute(delete(Lesson).filter_by(corrected_request_id=request_id))
            await count(session, caller.workspace_id, edits=1)

    async def import_examples(self, caller: Caller, content: bytes, file_name: str) -> Imported:
        """The routes are agents' names. A message that is there already takes its new route."""
        caller.require_admin()
        workspace_id = caller.workspace_id
        async with self._db.read() as session:
            agents = await session.execute(select(Agent.name, Agent.id).filter_by(workspace_id=workspace_id))
            ids: dict[str | None, int] = {agent.name: agent.id for agent in agents}

        def read() -> dict[object, dict[str, object]]:
            messages = parse_labelled(content, file_name, routes=filter(None, ids))
            rows = (
                lesson(workspace_id, Source.WRITTEN, redact(each.text), ids.get(each.route))
                for each in messages
            )
            return {row["message_hash"]: row for row in rows}

        rows = await asyncio.to_thread(read)
        given = len(rows)
        async with self._db.write() as session:
            written = select(Lesson.id, Lesson.message_hash, Lesson.agent_id)
            known = await session.execute(written.filter_by(workspace_id=workspace_id, source=Source.WRITTEN))
            repeats = [
                {"id": each.id, "agent_id": rows.pop(each.message_hash)["agent_id"]}
                for each in known
                if each.message_hash in rows
            ]
            for statement, values in ((update(Lesson), repeats), (insert(Lesson), list(rows.values()))):
                if values:
                    await session.execute(statement, values)
            await count(session, workspace_id, edits=1, generation=1)
        return Imported(examples=given, new=len(rows))

    async def learning(self, caller: Caller) -> LearningView:
        caller.require_admin()
        async with self._db.read() as session:
            return LearningView.model_validate(await session.get_one(RoutingState, caller.workspace_id))

    async def switch(self, caller: Caller, changes: LearningChanges) -> LearningView:
        caller.require_admin()
        async with self._db.write() as session:
            state = await session.get_one(RoutingState, caller.workspace_id)
            before, state.learning = {"learning": state.learning}, changes.learning
            record(session, caller, "changed", "option", None, "routing", before=before, after=dict(changes))
        return LearningView.model_validate(state)
