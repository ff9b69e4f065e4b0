"""What the routing workflow's activities do: decide, and audit and announce the decision."""

from uuid import UUID

import structlog
from pydantic import Field
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.history import history_of
from turnout.agents.speaker import Silent
from turnout.core import metrics
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.envelope import CHAT_SOURCES, TICKET_SOURCES, ChannelSource, RequestEnvelope
from turnout.core.errors import NotConfigured, Unavailable
from turnout.core.fields import Id, Input, Prose
from turnout.core.jobs import RequestJob
from turnout.core.payloads import Route, Tier
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.streams import ASKING_MODEL, Streams
from turnout.llm.tables import ModelCall
from turnout.routing.alike import digest
from turnout.routing.cache import CacheStats, RoutingCache
from turnout.routing.catalogue import Catalogue, Catalogues
from turnout.routing.decision import RoutingDecision, TierResult
from turnout.routing.follow_ups import after_reply
from turnout.routing.free_tiers import FreeTiers
from turnout.routing.intents import intent_of
from turnout.routing.learned import Source
from turnout.routing.lessons import lesson_from
from turnout.routing.model_tier import ModelTier
from turnout.routing.tables import Decision
from turnout.workspaces.routing_state import RoutingState, count

EXCERPT_CHARS = 200

_REQUEST_AND_STATE = (
    select(Request, RoutingState)
    .join(RoutingState, RoutingState.workspace_id == Request.workspace_id)
    .where(Request.id == bindparam("id"), Request.round == bindparam("round"))
)

log = structlog.get_logger(__name__)


class Preview(Input):
    content: Prose
    source: ChannelSource = ChannelSource.API
    previous_agent_id: Id | None = Field(None, description="To try a later turn: who answered last.")
    last_reply: Prose | None = None


class PreviewedDecision(RoutingDecision):
    asks_model: bool = Field(description="No free tier decides, so the model would.")


class Router:
    def __init__(
        self,
        db: Database,
        streams: Streams,
        cache: RoutingCache,
        free_tiers: FreeTiers,
        model_tier: ModelTier,
    ) -> None:
        self._db = db
        self._streams = streams
        self._cache = cache
        self._free_tiers = free_tiers
        self._model_tier = model_tier
        self._catalogues = Catalogues()

    async def decide(self, job: RequestJob) -> Route:
        async with self._db.read() as session:
            if not (found := await self._load(session, job)):
                return Route()
            request, state, catalogue = found
            result = await self._free_tiers.decide(session, state, catalogue, request.envelope)
        if result.final:
            return await self._record(request, catalogue, result)
        await self._streams.publish(request.id, ASKING_MODEL, "")
        return Route(next="ask_model", agent_id=result.decision.agent_id)

    async def ask_model(self, job: RequestJob, audited_agent_id: int | None, *, again: bool) -> Route:
        async with self._db.read() as session:
            if not (found := await self._load(session, job)):
                return Route()
            request, state, catalogue = found
            if request.status != "pending":  # an earlier try recorded its answer
                return await _first_route(session, request, catalogue)
            history = await history_of(session, request)
        envelope, listener = request.envelope, Silent(self._streams, request.id)
        try:
            answer = await self._model_tier.ask(catalogue, envelope, history, listener)
        except Unavailable as error:
            if not again and job.timing.step_attempts > 1:  # the workflow asks again, just once in a chat
                await listener.retrying(str(error), error.retry_after or job.timing.first_retry_seconds)
            raise
        except NotConfigured as error:  # running with no model is supported
            return await self.give_up(job, str(error))
        decision = answer.decision
        agreed = decision.agent_id == audited_agent_id if audited_agent_id else None
        if answer.sure:
            tiers = self._free_tiers.by_message(state)
            decision = await tiers.remember(catalogue, envelope, decision, in_private=bool(history))
        decision = _with_fallback(decision, catalogue, envelope, "llm", sure=answer.sure)
        teaches = answer.sure and state.learning
        return await self._record(
            request, catalogue, TierResult(decision), asked_model=True, teaches=teaches, agreed=agreed
        )

    async def give_up(self, job: RequestJob, reason: str) -> Route:
        """The model could not be asked. The free tiers' decision is used, even if it is no route."""
        async with self._db.read() as session:
            if not (found := await self._load(session, job)):
                return Route()
            request, state, catalogue = found
            was_billed = await _was_billed(session, request)
            result = await self._free_tiers.decide(session, state, catalogue, request.envelope, trial=True)
        if not result.final:
            nothing = RoutingDecision.nowhere(f"{result.decision.reasoning} {reason}")
            result = TierResult(_with_fallback(nothing, catalogue, request.envelope, "llm"))
        return await self._record(request, catalogue, result, asked_model=was_billed)

    async def park(self, job: RequestJob, reason: str) -> Route:
        """Routing itself failed."""
        async with self._db.read() as session:
            if not (found := await self._load(session, job)):
                return Route()
            request, _, catalogue = found
            was_billed = await _was_billed(session, request)
        failed = TierResult(RoutingDecision.nowhere(f"Routing failed: {reason}"))
        return await self._record(request, catalogue, failed, asked_model=was_billed)

    async def preview(self, caller: Caller, preview: Preview) -> PreviewedDecision:
        """What the free tiers would decide. Nothing is dispatched, counted or learned."""
        envelope = RequestEnvelope(
            source=preview.source,
            content=redact(preview.content),
            user=caller.user,
            workspace_id=caller.workspace_id,
        )
        if preview.previous_agent_id:
            envelope = after_reply(envelope, preview.previous_agent_id, redact(preview.last_reply or ""))
        async with self._db.read() as session:
            state = await session.get_one(RoutingState, caller.workspace_id)
            catalogue = await self._catalogues.of(session, state)
            result = await self._free_tiers.decide(session, state, catalogue, envelope, trial=True)
        decision = result.decision
        if result.final:
            decision = _with_fallback(decision, catalogue, envelope, "rule")
        else:
            decision.reasoning += " The model would be asked."
        return PreviewedDecision(
            **dict(_described(decision, catalogue, envelope)), asks_model=not result.final
        )

    async def catalogue(self, workspace_id: UUID) -> Catalogue:
        async with self._db.read() as session:
            return await self._catalogues.of(session, await session.get_one(RoutingState, workspace_id))

    async def cache_stats(self, caller: Caller) -> CacheStats:
        caller.require_admin()
        return await self._cache.stats(await self.catalogue(caller.workspace_id))

    async def _load(
        self, session: AsyncSession, job: RequestJob
    ) -> tuple[Request, RoutingState, Catalogue] | None:
        """None if the request was replayed since, or withdrawn when its sender was told that it failed."""
        row = (await session.execute(_REQUEST_AND_STATE, {"id": job.request_id, "round": job.round})).first()
        return (
            (row.Request, row.RoutingState, await self._catalogues.of(session, row.RoutingState))
            if row
            else None
        )

    async def _record(
        self,
        request: Request,
        catalogue: Catalogue,
        result: TierResult,
        *,
        asked_model: bool = False,
        teaches: bool = False,
        agreed: bool | None = None,
    ) -> Route:
        """Audit a decision and announce it. When this is repeated, the first decision stands."""
        envelope = request.envelope
        decision = _described(
            _with_fallback(result.decision, catalogue, envelope, "rule"), catalogue, envelope
        )
        outcome = {"status": "routed", "work_status": "running"}
        if not decision.route_type:
            outcome = {"status": "ignored" if result.ignored else "unrouted", "reason": decision.reasoning}
        seconds = (now() - request.dispatched_at).total_seconds()
        audit = {
            "workspace_id": request.workspace_id,
            "request_id": request.id,
            "round": request.round,
            "source": request.source,
            "envelope_hash": digest(envelope.content, envelope.source),
            "excerpt": envelope.content[:EXCERPT_CHARS],
            "latency_ms": seconds * 1000,
            "audit_agreed": agreed,
            "counted_as": decision.counts_as(asked_model=asked_model, ignored=result.ignored),
        }
        async with self._db.write() as session:
            pending = update(Request).filter_by(id=request.id, round=request.round, status="pending")
            if not await session.scalar(pending.values(outcome).returning(Request.number)):
                return await _first_route(session, request, catalogue)
            await session.execute(insert(Decision), audit | decision.model_dump())
            if teaches:
                agent_id = None if decision.fallback else decision.agent_id
                session.add(lesson_from(envelope, Source.MODEL, agent_id))
                await count(session, request.workspace_id, answers=1)
        metrics.DECISION_SECONDS.labels(decision.tier).observe(seconds)
        await self._streams.publish(request.id, f"decision:{request.round}", decision.model_dump_json())
        if outcome["status"] == "unrouted":
            log.warning("A request is unrouted", request_id=str(request.id), because=decision.reasoning)
        return _route(decision, catalogue)


def _with_fallback(
    decision: RoutingDecision,
    catalogue: Catalogue,
    envelope: RequestEnvelope,
    tier: Tier,
    *,
    sure: bool = False,
) -> RoutingDecision:
    """Somebody waits for the answer to a chat message, so the last or the default agent takes what is left.

    If the model is `sure` that no agent fits, it is the default one.
    A ticket is better off in the unrouted queue, where a person will see it.
    """
    is_a_guess = (
        decision.tier in ("learned", "llm", "cache") and decision.agent_id == catalogue.default_agent_id
    )
    if is_a_guess and envelope.source in TICKET_SOURCES:
        return RoutingDecision.nowhere("No trigger or rule applies, and no agent but the default one fits.")
    if decision.route_type or envelope.source not in CHAT_SOURCES:
        return decision
    previous = None if sure else catalogue.previous(envelope)
    taker = "The agent that answered last keeps it." if previous else "The default agent takes it."
    fallback = RoutingDecision.to(
        tier, f"{decision.reasoning} {taker}", agent_id=previous or catalogue.default_agent_id, confidence=0
    )
    return fallback.model_copy(update={"fallback": True, "doubted": not sure})


def _described(decision: RoutingDecision, catalogue: Catalogue, envelope: RequestEnvelope) -> RoutingDecision:
    target = catalogue.agent_names.get(decision.agent_id or 0) or catalogue.workflow_names.get(
        decision.workflow_id or 0
    )
    return decision.model_copy(update={"target": target, "intent_category": intent_of(envelope.content)})


def _route(decision: RoutingDecision, catalogue: Catalogue) -> Route:
    if decision.route_type == "workflow":
        return Route(
            next="triage" if decision.workflow_id == catalogue.triage_id else "recipe", tier=decision.tier
        )
    return Route(next=decision.route_type, tier=decision.tier, agent_id=decision.agent_id)


async def _was_billed(session: AsyncSession, request: Request) -> bool:
    """Whether this round paid for a routing call, although its answer was unusable."""
    calls = select(ModelCall.id).filter_by(request_id=request.id, purpose="routing")
    return bool(await session.scalar(calls.where(ModelCall.created_at >= request.dispatched_at).limit(1)))


async def _first_route(session: AsyncSession, request: Request, catalogue: Catalogue) -> Route:
    first = await session.scalar(select(Decision).filter_by(request_id=request.id, round=request.round))
    return _route(RoutingDecision.model_validate(first), catalogue) if first else Route()
