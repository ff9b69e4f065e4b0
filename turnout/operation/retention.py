"""Removes what people wrote, once it is old. Tables are found by their columns, so none is missed."""

from datetime import datetime, timedelta

import sqlalchemy
from sqlalchemy import JSON, ColumnElement, delete, exists, insert, null, or_, select, tuple_, update

from turnout.chat.tables import Conversation
from turnout.core.db.base import Document, StorableText, Table, now
from turnout.core.db.database import Database
from turnout.core.payloads import Removed
from turnout.core.requests import ExpiredTicket, Request
from turnout.llm.ledger import start_of_month
from turnout.llm.tables import ModelCall
from turnout.sprint.tables import SprintRun
from turnout.triage.following.records import Memory
from turnout.triage.following.tables import FollowedPull, Revision
from turnout.triage.tables import Run

BATCH = 500

# A run's row stays: it numbers the attempts and stops a second triage. Other optional texts are cleared.
RUN_KEEPS = {"repository", "base_branch", "base_commit", "branch", "head_commit", "pull_request", "ending"}


def dependents() -> list[sqlalchemy.Table]:
    """Rows with a `request_id` go with that request, and by their own age where it is empty."""
    tables = reversed(Table.metadata.sorted_tables)
    outliving = (Run.__table__, ModelCall.__table__)
    return [table for table in tables if "request_id" in table.c and table not in outliving]


class Retention:
    """Works in short transactions, and is safe to interrupt and to repeat."""

    def __init__(self, db: Database, days: int) -> None:
        self._db = db
        self._days = days

    async def sweep(self) -> Removed:
        if not self._days:
            return Removed()
        cutoff = now() - timedelta(days=self._days)
        runs = await self._empty_runs(cutoff)
        requests = await self._remove_requests(cutoff)
        for table in dependents():
            await self._remove(table, table.c.request_id.is_(None) & (table.c.created_at < cutoff))
        await self._remove_model_calls(cutoff)
        conversations = await self._remove(
            Table.metadata.tables[Conversation.__tablename__],
            (Conversation.updated_at < cutoff) & ~exists().where(Request.conversation_id == Conversation.id),
        )
        sprints = await self._remove(
            Table.metadata.tables[SprintRun.__tablename__],
            (SprintRun.created_at < cutoff) & SprintRun.status.in_(("succeeded", "failed")),
        )
        return Removed(requests=requests, conversations=conversations, sprints=sprints, runs_emptied=runs)

    async def _empty_runs(self, cutoff: datetime) -> int:
        cleared = [Run.__table__.c.request_id] + [
            column
            for column in Run.__table__.c
            if column.nullable
            and isinstance(column.type, StorableText | Document | JSON)
            and column.key not in RUN_KEEPS
        ]
        due = select(Run.id).where(
            Run.ended_at < cutoff,
            Run.comment.is_distinct_from("owed"),
            Run.pull_state.is_distinct_from("open"),  # a rerun would take over its plan and proof
            or_(*(column.is_not(None) for column in cleared)),
        )
        emptied = 0
        while True:
            async with self._db.write() as session:
                if not (ids := (await session.scalars(due.limit(BATCH))).all()):
                    return emptied
                nothing = {column.key: null() for column in cleared}
                await session.execute(update(Run).where(Run.id.in_(ids)).values(**nothing, has_news=False))
                await session.execute(delete(Revision).where(Revision.run_id.in_(ids)))
                forgotten = {"memory": Memory(), "following": "stopped"}
                await session.execute(update(FollowedPull).where(FollowedPull.id.in_(ids)).values(forgotten))
            emptied += len(ids)

    async def _remove_requests(self, cutoff: datetime) -> int:
        # Numbers rise with time, so this bound spares a pass over all the newer rows.
        newer = select(Request.number).where(Request.created_at >= cutoff).order_by(Request.number).limit(1)
        async with self._db.read() as session:
            first_newer = await session.scalar(newer)
        due = select(Request.id).where(
            Request.dispatched_at < cutoff,  # a replay moves this on
            Request.status != "pending",
            Request.work_status.is_distinct_from("running"),
            ~exists().where(Run.request_id == Request.id),
            *([Request.number < first_newer] if first_newer else []),
        )
        removed = 0
        batch = due.order_by(Request.number).limit(BATCH).with_for_update()
        while True:
            async with self._db.write() as session:
                if not (ids := (await session.scalars(batch)).all()):
                    return removed
                tickets = select(Request.workspace_id, Request.ticket_key).where(
                    Request.id.in_(ids), Request.ticket_key.is_not(None)
                )
                remember = insert(ExpiredTicket).from_select(["workspace_id", "ticket_key"], tickets)
                await session.execute(remember)
                for table in dependents():
                    await session.execute(delete(table).where(table.c.request_id.in_(ids)))
                await session.execute(delete(Request).where(Request.id.in_(ids)))
            removed += len(ids)

    async def _remove_model_calls(self, cutoff: datetime) -> None:
        """They hold no text. A run's stay as long as it does, and this month's count against the budget."""
        await self._remove(
            Table.metadata.tables[ModelCall.__tablename__],
            ModelCall.run_id.is_(None)
            & (ModelCall.created_at < min(cutoff, start_of_month()))
            & ~exists().where(Request.id == ModelCall.request_id),
        )

    async def _remove(self, table: sqlalchemy.Table, old: ColumnElement[bool]) -> int:
        key, removed = table.primary_key.columns, 0
        batch = delete(table).where(tuple_(*key).in_(select(*key).where(old).limit(BATCH).correlate(None)))
        while True:
            async with self._db.write() as session:
                gone = len((await session.execute(batch.returning(*key))).all())
            removed += gone
            if gone < BATCH:
                return removed
