"""How people teach the router: corrections, imported examples, and the learned tier's switch."""

import asyncio
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tables import Agent
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.envelope import RequestEnvelope
from turnout.core.errors import Conflict, NotFound
from turnout.core.fields import Id, Input, View
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.routing.alike import digest
from turnout.routing.cache import RoutingCache
from turnout.routing.corrections import agreed_on, made_for
from turnout.routing.excerpts import is_brief
from turnout.routing.follow_ups import is_follow_up
from turnout.routing.labelled import parse_labelled
from turnout.routing.learned import Source
from turnout.routing.tables import MAX_LESSON_CHARS, Decision, Lesson
from turnout.workspaces.changes import record
from turnout.workspaces.routing_state import RoutingState, count

Scope = Literal["everyone", "you", "conversation", "nobody"]

_EFFECTS: dict[Scope, str] = {
    "everyone": "This message now goes to {agent} for everyone.",
    "you": "This message now goes to {agent} for you. A second correction makes it hold for everyone.",
    "conversation": "This conversation now carries on with {agent}. A follow-up has no route of its own.",
    "nobody": "It went to {agent}, so there is nothing to correct.",
}


class NewCorrection(Input):
    request_id: UUID
    correct_agent_id: Id
    decision_id: Id | None = Field(None, description="From the log. Refused if a replay has replaced it.")


class CorrectionView(NewCorrection):
    decides: bool = Field(description="Alike messages now go to this agent for everyone.")
    holds_for: Scope
    effect: str = Field(description="The same in a sentence, for whoever made the correction.")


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


def lesson(workspace_id: UUID, source: Source, text: str, agent_id: int | None) -> dict[str, object]:
    message = {"text": text[:MAX_LESSON_CHARS], "message_hash": digest(text)}
    return {"workspace_id": workspace_id, "source": source, "agent_id": agent_id, **message}


def lesson_from(envelope: RequestEnvelope, source: Source, agent_id: int | None) -> Lesson:
    return Lesson(
        **lesson(envelope.workspace_id, source, envelope.content, agent_id),
        previous_agent_id=envelope.previous_agent_id,
        last_reply=envelope.last_reply or None,
    )


class Lessons:
    def __init__(self, db: Database, cache: RoutingCache) -> None:
        self._db = db
        self._cache = cache

    async def correct(self, caller: Caller, new: NewCorrection) -> CorrectionView:
        """A request has one correction, of its latest decision: a later one replaces it."""
        async with self._db.write() as session:
            request = await Request.sent_by(session, caller, new.request_id, lock=True)
            agent = await Agent.find(session, caller.workspace_id, new.correct_agent_id)
            decision = await session.scalar(
                select(Decision).filter_by(request_id=request.id, round=request.round)
            )
            if decision is None:
                raise Conflict("That request has not been routed, so there is nothing to correct.")
            if new.decision_id not in (None, decision.id):
                raise Conflict("That request has been replayed since. Correct its latest decision instead.")
            await _withdraw(session, request)
            if decision.agent_id != agent.id:
                marked = update(Decision).filter_by(id=decision.id)
                await session.execute(marked.values(was_corrected=True, corrected_agent_id=agent.id))
            scope = await _teach(session, caller, request.envelope, decision.agent_id, agent.id)
        if scope in ("you", "everyone"):
            await self._cache.forget(caller.workspace_id, request.envelope.content)
        effect = _EFFECTS[scope].format(agent=agent.name)
        return CorrectionView(**dict(new), decides=scope == "everyone", holds_for=scope, effect=effect)

    async def withdraw(self, caller: Caller, request_id: UUID) -> None:
        async with self._db.write() as session:
            if not await _withdraw(session, await Request.sent_by(session, caller, request_id, lock=True)):
                raise NotFound("That request has no correction.")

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


async def _teach(
    session: AsyncSession, caller: Caller, envelope: RequestEnvelope, chosen: int | None, right: int
) -> Scope:
    taught = lesson_from(envelope, Source.CORRECTION, right)
    if envelope.previous_agent_id == chosen and chosen and is_brief(envelope.content):
        # It may be a "yes" that inherited a mistake. As a turn that stayed, it takes over no conversation.
        taught.previous_agent_id = right
    if chosen == right:
        # The route was right, but this may count as a second vote for the correction that chose it.
        if all(
            each.agent_id != right for each in await made_for(session, envelope, taught.previous_agent_id)
        ):
            return "nobody"
    elif is_follow_up(envelope.content, last_reply=""):
        return "conversation"  # a bare follow-up such as "yes" belongs to no agent
    taught.corrected_request_id, taught.user_id = envelope.id, caller.user.id
    session.add(taught)
    await session.flush()
    await count(session, caller.workspace_id, edits=1)
    agreed = agreed_on(await made_for(session, envelope, taught.previous_agent_id))
    return "everyone" if agreed == right else "you"


async def _withdraw(session: AsyncSession, request: Request) -> bool:
    """Whether there was a correction."""
    corrected = update(Decision).filter_by(request_id=request.id, was_corrected=True)
    restored = corrected.values(was_corrected=False, corrected_agent_id=None).returning(Decision.id)
    was_marked = await session.scalar(restored)
    taught = delete(Lesson).filter_by(corrected_request_id=request.id).returning(Lesson.id)
    if was_taught := await session.scalar(taught):
        await count(session, request.workspace_id, edits=1)
    return bool(was_marked or was_taught)
