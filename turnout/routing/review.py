"""The admins' review queue: the model's answers that are most likely wrong, or between two agents."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import select

from turnout.agents.tables import Agent
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page
from turnout.core.errors import NotFound
from turnout.core.fields import Id, Input, View
from turnout.routing.learned import Source
from turnout.routing.learned.suspects import CLOSE
from turnout.routing.tables import Lesson, StoredClassifier
from turnout.workspaces.routing_state import count

QUEUE_LENGTH = 20


class ExampleView(View):
    id: int
    text: str
    agent_id: int | None = Field(description="Null: no single agent should take it.")
    previous_agent_id: int | None = Field(description="Inside a conversation, the agent that answered last.")
    last_reply: str | None
    created_at: datetime


class QueuedExample(ExampleView):
    rival_agent_id: int | None = Field(description="Where the other examples would put it.")
    likely_wrong: bool = Field(description="The rival fits better. Otherwise it is between the two.")


class ReviewAnswer(Input):
    agent_id: Id | None = Field(description="The example's own confirms it. Null: no single agent.")


class Review:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def queue(self, caller: Caller, limit: int = QUEUE_LENGTH) -> Page[QueuedExample]:
        """The most doubtful first, as of the last training. Each answer starts a new one."""
        caller.require_admin()
        workspace_id = caller.workspace_id
        async with self._db.read() as session:
            stored = select(StoredClassifier.suspects).filter_by(workspace_id=workspace_id)
            suspects = await session.scalar(stored) or []
            unanswered = Lesson.of(workspace_id).filter_by(source=Source.MODEL)
            found = await session.scalars(
                unanswered.where(Lesson.id.in_(each.lesson_id for each in suspects))
            )
            lessons = {each.id: ExampleView.model_validate(each) for each in found}
            agents = {None, *await session.scalars(select(Agent.id).filter_by(workspace_id=workspace_id))}
        items = [
            QueuedExample(
                **dict(lessons[each.lesson_id]),
                rival_agent_id=each.rival_agent_id,
                likely_wrong=each.lead < -CLOSE,
            )
            for each in suspects
            if each.lesson_id in lessons and each.rival_agent_id in agents
        ]
        return Page(items=items[:limit])

    async def answered(self, caller: Caller, limit: int = QUEUE_LENGTH) -> Page[ExampleView]:
        """The latest first, so that a wrong click can be corrected."""
        caller.require_admin()
        reviewed = Lesson.of(caller.workspace_id).filter_by(source=Source.REVIEW)
        async with self._db.read() as session:
            latest = await session.scalars(reviewed.order_by(Lesson.created_at.desc()).limit(limit))
            return Page(items=[ExampleView.model_validate(each) for each in latest])

    async def answer(self, caller: Caller, example_id: int, answer: ReviewAnswer) -> ExampleView:
        caller.require_admin()
        workspace_id = caller.workspace_id
        async with self._db.write() as session:
            example = await Lesson.find(session, workspace_id, example_id, lock=True)
            if example.source not in (Source.MODEL, Source.REVIEW):
                raise NotFound(f"Example {example_id} is not an answer of the model's.")
            if answer.agent_id:
                await Agent.find(session, workspace_id, answer.agent_id)
            # A new generation outdates the cache, which holds the same answer.
            await count(session, workspace_id, edits=1, generation=int(example.agent_id != answer.agent_id))
            example.source, example.agent_id, example.created_at = Source.REVIEW, answer.agent_id, now()
        return ExampleView.model_validate(example)
