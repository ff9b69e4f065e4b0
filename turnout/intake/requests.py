"""Requests as their senders and admins see them."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

from pydantic import BaseModel, Field
from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tables import BUG_TRIAGE, StepStatus, Workflow, WorkStep
from turnout.agents.targets import OptionalTarget
from turnout.agents.tools.calls import CallView, calls_of
from turnout.agents.work import Work
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.envelope import ChannelSource, RequestEnvelope
from turnout.core.errors import Conflict, Unavailable
from turnout.core.fields import Prose, View
from turnout.core.jobs import Runner, Timing
from turnout.core.redaction import redact
from turnout.core.requests import Request, RequestStatus, WorkStatus
from turnout.core.settings import Settings
from turnout.core.streams import Streams
from turnout.llm.ledger import Usage, usage_of
from turnout.llm.tables import ModelCall
from turnout.routing.decision import RoutingDecision
from turnout.routing.tables import Decision

DECISION_WAIT_SECONDS = 60
KEY_REUSED = "This Idempotency-Key was used for a different request."

RunIdOf = Callable[[AsyncSession, UUID], Awaitable[int | None]]  # the triage that a request started
TicketOf = Callable[[Request], Awaitable[object]]  # refuses a request that can start no triage


class NewRequest(OptionalTarget):
    content: Prose


class Decided(BaseModel):
    request_id: UUID
    decision: RoutingDecision


class EventView(View):
    id: UUID
    status: RequestStatus
    reason: str | None = Field(description="Why it is ignored or unrouted.")
    envelope: RequestEnvelope
    work_status: WorkStatus | None
    result: str | None
    error: str | None
    is_over: bool = Field(description="Nothing more will happen to it.")
    round: int = Field(description="Raised by each replay.")
    turn: int | None = Field(description="Its number in its conversation.")
    created_at: datetime


class StepView(View):
    number: int
    name: str
    prompt: str
    needs: list[int]
    agent_id: int | None
    agent_name: str | None
    status: StepStatus
    output: str | None


class RequestView(EventView):
    steps: list[StepView] = Field(description="Of a recipe or an orchestration.")
    tool_calls: list[CallView]
    decision: RoutingDecision | None
    corrected_agent_id: int | None = Field(description="The agent that should have had it, if anybody said.")
    run_id: int | None = Field(description="The triage that it started.")
    usage: Usage


class Requests:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        runner: Runner,
        streams: Streams,
        work: Work,
        run_id_of: RunIdOf,
        ticket_of: TicketOf,
    ) -> None:
        self._ticket_of = ticket_of
        self.launched_at = -math.inf  # when a sender last waited, by the monotonic clock
        self._run_id_of = run_id_of
        self._work = work
        self._settings = settings
        self._db = db
        self._runner = runner
        self._streams = streams

    async def submit(
        self,
        caller: Caller,
        new: NewRequest,
        idempotency_key: str | None = None,
        *,
        source: ChannelSource = ChannelSource.API,
    ) -> Decided:
        """Answers once the route is decided. The work goes on."""
        request = self.draft(caller, new, source, idempotency_key)
        try:
            async with self._db.write() as session:
                await new.find(session, caller.workspace_id)
                session.add(request)
        except IntegrityError:
            if not (first := await self.earlier(request)):
                raise Unavailable("The request could not be stored just now. Send it again.") from None
            return await self._decided(first)
        await self.launch(request)
        return await self._decided(request)

    def draft(
        self, caller: Caller, new: NewRequest, source: ChannelSource, idempotency_key: str | None = None
    ) -> Request:
        envelope = RequestEnvelope(
            source=source,
            content=redact(new.content),
            user=caller.user,
            workspace_id=caller.workspace_id,
            override_agent_id=new.agent_id,
            override_workflow_id=new.workflow_id,
        )
        key = f"{caller.user.id}:{idempotency_key}" if idempotency_key else None
        return Request.holding(envelope, due_at=self._lease_end(), role=caller.role, delivery_key=key)

    async def earlier(self, repeat: Request) -> Request | None:
        """The stored request with this draft's Idempotency-Key."""
        if not repeat.delivery_key:
            return None
        async with self._db.read() as session:
            first = await session.scalar(
                Request.of(repeat.workspace_id).filter_by(delivery_key=repeat.delivery_key)
            )
        asked = {"source", "content", "override_agent_id", "override_workflow_id"}
        if (
            first
            and first.round == 1
            and first.envelope.model_dump(include=asked) != repeat.envelope.model_dump(include=asked)
        ):
            raise Conflict(KEY_REUSED)
        return first

    async def launch(self, request: Request) -> None:
        """Start the routing of a stored request whose sender is waiting."""
        self.launched_at = time.monotonic()
        try:
            await self._runner.start_routing(request.job(Timing.of(self._settings)))
        except Unavailable:
            # The caller is told that it failed, so the relay must not run it later.
            async with self._db.write() as session:
                withdraw = delete(Request).filter_by(id=request.id, status="pending").returning(Request.id)
                withdrawn = await session.scalar(withdraw)
            if withdrawn:
                raise

    async def cancel(self, caller: Caller, request_id: UUID) -> RequestView:
        """Stop the work. What was said so far is kept as its result."""
        async with self._db.write() as session:
            request = await Request.sent_by(session, caller, request_id, lock=True)
            if request.is_over:
                raise Conflict(
                    f"The request has ended already: it is {request.work_status or request.status}."
                )
            if run_id := await self._run_id_of(session, request_id):
                raise Conflict(f"The request started a triage. Cancel run {run_id}, which undoes its work.")
            if request.status == "pending":
                request.status, request.reason = "ignored", "It was cancelled before it was routed."
        said = await self._streams.text(request_id)
        await self._work.end(caller.workspace_id, request_id, "cancelled", result=said)
        with suppress(Unavailable):  # its next activity finds it ended
            await self._runner.cancel(request.job(Timing.of(self._settings)).workflow_id("work"))
        return await self.get(caller, request_id)

    async def replay(self, caller: Caller, request_id: UUID, target: OptionalTarget) -> Decided:
        """Route a request again: as things stand now, or to the given target. Failed work is carried on."""
        caller.require_admin()
        await self._runner.ping()
        async with self._db.read() as session:
            request = await Request.find(session, caller.workspace_id, request_id)
            wanted = await target.find(session, caller.workspace_id)
        if isinstance(wanted, Workflow) and wanted.slug == BUG_TRIAGE:
            await self._ticket_of(request)
        async with self._db.write() as session:
            request = await Request.find(session, caller.workspace_id, request_id, lock=True)
            if request.work_status == "failed" and not request.conversation_id:
                if run_id := await self._run_id_of(session, request_id):
                    raise Conflict(f"The request started a triage. Rerun run {run_id} instead.")
                target = await _same_destination(session, request, target)
            elif request.status not in ("unrouted", "ignored"):
                raise Conflict(
                    f"The request is {request.status}. Only unrouted, ignored and failed ones are replayed."
                )
            if request.status == "ignored" and not request.ticket_key:
                raise Conflict("That event announces no new ticket, so there is nothing to route.")
            await target.find(session, caller.workspace_id)
            overrides = {"override_agent_id": target.agent_id, "override_workflow_id": target.workflow_id}
            request.envelope = request.envelope.model_copy(update=overrides)
            request.reopen(due_at=self._lease_end())
        await self._streams.clear(request_id)
        await self._runner.start_routing(request.job(Timing.of(self._settings)))
        return await self._decided(request)

    async def get(self, caller: Caller, request_id: UUID) -> RequestView:
        async with self._db.read() as session:
            request = await Request.sent_by(session, caller, request_id)
            steps = await session.scalars(
                select(WorkStep).filter_by(request_id=request_id).order_by(WorkStep.number)
            )
            decision = await session.scalar(
                select(Decision).filter_by(request_id=request_id, round=request.round)
            )
            return RequestView(
                **dict(EventView.model_validate(request)),
                corrected_agent_id=decision.corrected_agent_id if decision else None,
                decision=decision and RoutingDecision.model_validate(decision),
                steps=[StepView.model_validate(step) for step in steps],
                tool_calls=await calls_of(session, request_id),
                run_id=await self._run_id_of(session, request_id),
                usage=await usage_of(session, ModelCall.request_id == request_id),
            )

    async def page(
        self,
        caller: Caller,
        paging: Paging,
        *,
        sources: Collection[ChannelSource],
        status: RequestStatus | None,
    ) -> Page[EventView]:
        caller.require_admin()
        query = Request.of(caller.workspace_id).filter_by(**{"status": status} if status else {})
        if sources:
            query = query.where(Request.source.in_(sources))
        async with self._db.read() as session:
            return await read_page(
                session, query, Request.number, paging, EventView.model_validate, newest_first=True
            )

    def _lease_end(self) -> datetime:
        """This process starts the routing. The relay takes over only if it dies first."""
        return now() + timedelta(seconds=self._settings.lease_seconds)

    async def _decided(self, request: Request) -> Decided:
        audit_row = select(Decision).filter_by(request_id=request.id, round=request.round)
        position = "0"
        with suppress(TimeoutError):
            async with asyncio.timeout(DECISION_WAIT_SECONDS):
                while True:
                    for entry_id, kind, data in await self._streams.read(request.id, position, wait=0.5):
                        position = entry_id
                        if kind == f"decision:{request.round}":
                            return Decided(
                                request_id=request.id, decision=RoutingDecision.model_validate_json(data)
                            )
                    async with self._db.read() as session:
                        if decision := await session.scalar(audit_row):
                            return Decided(
                                request_id=request.id, decision=RoutingDecision.model_validate(decision)
                            )
        raise Unavailable(
            f"The request is stored but not routed yet. Follow it at /api/requests/{request.id}."
        )


async def _same_destination(
    session: AsyncSession, request: Request, wanted: OptionalTarget
) -> OptionalTarget:
    """Its finished steps and tool calls are stored, and must be neither lost nor repeated."""
    if wanted.agent_id or wanted.workflow_id:
        has_steps = await session.scalar(select(WorkStep.number).filter_by(request_id=request.id).limit(1))
        if has_steps or await calls_of(session, request.id):
            raise Conflict("Failed work is carried on where it stopped, so give no agent_id or workflow_id.")
        return wanted
    last = select(Decision.agent_id, Decision.workflow_id).filter_by(
        request_id=request.id, round=request.round
    )
    return OptionalTarget.model_validate((await session.execute(last)).one(), from_attributes=True)
