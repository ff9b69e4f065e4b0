"""The record of tool calls, and the person's answer to those that need one."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field, StrictBool
from sqlalchemy import Select, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tools.tables import OPEN, Call, CallStatus
from turnout.agents.tools.tool import Permission
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Forbidden, NotFound, Unavailable
from turnout.core.fields import Input, View
from turnout.core.jobs import Runner
from turnout.core.payloads import answer_signal
from turnout.core.streams import Streams


class CallView(View):
    id: int
    request_id: UUID | None
    agent_id: int | None
    step: int = Field(description="Its step in a recipe or an orchestration, else 0.")
    position: int = Field(description="How many characters of the request's reply come before it.")
    user_id: str
    name: str
    permission: Permission | None = Field(description="Empty if the call was not understood.")
    description: str
    arguments: dict[str, Any] = Field(description="With secrets redacted.")
    status: CallStatus
    result: Any
    error: str | None
    expires_at: datetime | None = Field(description="When the wait for a confirmation ends.")
    confirmed_at: datetime | None
    created_at: datetime
    ended_at: datetime | None


class Confirmation(Input):
    approve: StrictBool


class Calls:
    def __init__(self, db: Database, streams: Streams, runner: Runner) -> None:
        self._db = db
        self._streams = streams
        self._runner = runner

    async def page(self, caller: Caller, paging: Paging, status: CallStatus | None) -> Page[CallView]:
        query = _seen_by(caller).filter_by(status=status) if status else _seen_by(caller)
        async with self._db.read() as session:
            return await read_page(
                session, query, Call.id, paging, CallView.model_validate, newest_first=True
            )

    async def get(self, caller: Caller, call_id: int) -> CallView:
        async with self._db.read() as session:
            call = await session.scalar(_seen_by(caller).filter_by(id=call_id))
        if call is None:
            raise NotFound(f"You have no tool call with id {call_id}.")
        return CallView.model_validate(call)

    async def confirm(self, caller: Caller, call_id: int, answer: Confirmation) -> CallView:
        """The call's arguments never change, so its id stands for them. Safe to repeat."""
        if (await self.get(caller, call_id)).user_id != caller.user.id or not caller.can_confirm:
            raise Forbidden("Only the person who made the request can answer this.")
        await self._runner.ping()
        async with self.changing(caller.workspace_id, call_id) as call:
            if call.is_overdue:
                call.expire()
            elif call.status == "awaiting_confirmation" and answer.approve:
                call.status, call.confirmed_at, call.caller = "running", now(), caller
            elif call.status == "awaiting_confirmation":
                call.end("declined", error="The person declined this, so it was not done.")
        if not (call.confirmed_at if answer.approve else call.status == "declined"):
            raise Conflict(f"Tool call {call_id} is not waiting for an answer: its status is {call.status}.")
        await self._runner.signal(call.workflow_id or "", answer_signal(call_id))
        return CallView.model_validate(call)

    async def withdraw(self, workspace_id: UUID, tools: Collection[str], reason: str) -> None:
        """Ends these tools' calls that wait for a confirmation, so that their turns continue."""
        async with self._db.read() as session:
            asking = await session.scalars(Call.of(workspace_id).filter_by(status="awaiting_confirmation"))
            ids = [call.id for call in asking if call.asked_for[0] in tools]
        for id in ids:
            async with self.changing(workspace_id, id) as call:
                if call.status == "awaiting_confirmation":
                    call.end("failed", error=reason)
            with suppress(Unavailable):  # the turn then learns of it when its wait ends
                await self._runner.signal(call.workflow_id or "", answer_signal(id))

    @asynccontextmanager
    async def changing(self, workspace_id: UUID, call_id: int) -> AsyncIterator[Call]:
        """The call, locked. A change of its status is announced on its request's stream."""
        async with self._db.write() as session:
            call = await Call.find(session, workspace_id, call_id, lock=True)
            before = call.status
            yield call
        if call.request_id and call.status != before:
            await self._streams.publish(
                call.request_id, "tool_call", CallView.model_validate(call).model_dump_json()
            )


def _seen_by(caller: Caller) -> Select[Call]:
    calls = Call.of(caller.workspace_id)
    return calls if caller.is_admin else calls.filter_by(user_id=caller.user.id)


async def calls_of(session: AsyncSession, request_id: UUID) -> list[CallView]:
    calls = await session.scalars(select(Call).filter_by(request_id=request_id).order_by(Call.id))
    return [CallView.model_validate(call) for call in calls]


async def close_calls(session: AsyncSession, request_id: UUID) -> None:
    """A request that has ended runs no more tools, and asks for no more confirmations."""
    left = select(Call).filter_by(request_id=request_id).where(Call.status.in_(OPEN))
    for call in await session.scalars(left.with_for_update()):
        call.end("interrupted", error="The request ended before this call did.")
