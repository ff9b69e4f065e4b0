from dataclasses import dataclass

import structlog
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.db.database import Database
from turnout.ingest.envelope import RequestEnvelope
from turnout.ingest.tables import Request
from turnout.jobs import RequestJob, TriageJob
from turnout.routing.decision import RoutingDecision, Tier
from turnout.routing.subscriptions import taker, triggers_for
from turnout.routing.tables import Decision
from turnout.streams import Streams
from turnout.triage.runs import Runs

log = structlog.get_logger(__name__)


class Route(BaseModel):
    """What the routing workflow has to start."""

    tier: Tier = "none"
    agent_id: int | None = None
    workflow_id: int | None = None


@dataclass(frozen=True)
class Verdict:
    decision: RoutingDecision
    ignored: bool = False


class Router:
    def __init__(self, db: Database, streams: Streams, runs: Runs) -> None:
        self._db = db
        self._streams = streams
        self._runs = runs

    async def decide(self, job: RequestJob) -> Route:
        async with self._db.read() as session:
            request = await session.scalar(select(Request).filter_by(id=job.request_id))
            if request is None:  # withdrawn, because its sender was told that it failed
                return Route()
            verdict = await _explicit_choice(session, request.envelope)
        nothing = RoutingDecision.nowhere("No override or trigger applies.")
        return await self._record(job, verdict or Verdict(nothing))

    async def park(self, job: RequestJob, reason: str) -> Route:
        return await self._record(job, Verdict(RoutingDecision.nowhere(f"Routing failed: {reason}")))

    async def prepare_triage(self, job: RequestJob) -> TriageJob:
        async with self._db.read() as session:
            envelope = (await Request.find(session, job.workspace_id, job.request_id)).envelope
            trigger = taker(await triggers_for(session, envelope), envelope.metadata.get("issue_type"))
        issue_types = trigger.issue_types if trigger and not envelope.override_workflow_id else None
        return await self._runs.for_request(envelope, issue_types)

    async def _record(self, job: RequestJob, verdict: Verdict) -> Route:
        """Audit a decision and announce it. When this is repeated, the first decision stands."""
        decision = verdict.decision
        async with self._db.write() as session:
            request = await session.scalar(select(Request).filter_by(id=job.request_id).with_for_update())
            if request is None or request.round != job.round:
                return Route()
            if request.status != "pending":
                first = await session.scalar(
                    select(Decision).filter_by(request_id=request.id, round=job.round)
                )
                return Route.model_validate(first, from_attributes=True) if first else Route()
            audit = {"workspace_id": job.workspace_id, "request_id": request.id, "round": job.round}
            session.add(Decision(**audit, source=request.source, **decision.model_dump()))
            if decision.route_type:
                request.status, request.work_status = "routed", "running"
            else:
                request.status, request.reason = (
                    "ignored" if verdict.ignored else "unrouted",
                    decision.reasoning,
                )
        await self._streams.publish(job.request_id, f"decision:{job.round}", decision.model_dump_json())
        if request.status == "unrouted":
            log.warning("A request is unrouted", request_id=str(request.id), because=decision.reasoning)
        return Route.model_validate(decision, from_attributes=True)


async def _explicit_choice(session: AsyncSession, envelope: RequestEnvelope) -> Verdict | None:
    if envelope.override_agent_id or envelope.override_workflow_id:
        chosen = {"agent_id": envelope.override_agent_id, "workflow_id": envelope.override_workflow_id}
        return Verdict(RoutingDecision.to("override", "The sender chose the destination.", **chosen))
    if not (triggers := await triggers_for(session, envelope)):
        return None
    issue_type = envelope.metadata["issue_type"]
    if trigger := taker(triggers, issue_type):
        reasoning = f"Trigger {trigger.id} takes new tickets of project {trigger.project_key}."
        return Verdict(
            RoutingDecision.to("rule", reasoning, agent_id=trigger.agent_id, workflow_id=trigger.workflow_id)
        )
    wanted = ", ".join(dict.fromkeys(name for each in triggers for name in each.issue_types))
    reasoning = f"The ticket's type is {issue_type}, and its project's triggers take only: {wanted}."
    return Verdict(RoutingDecision.nowhere(reasoning), ignored=True)
