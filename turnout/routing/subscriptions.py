from sqlalchemy.ext.asyncio import AsyncSession

from turnout.db.database import Database
from turnout.errors import Forbidden
from turnout.ingest.envelope import ChannelSource, RequestEnvelope
from turnout.ingest.tables import Request, Trigger, type_is_among
from turnout.jobs import RequestJob, TriageJob
from turnout.triage.runs import Runs


async def triggers_for(session: AsyncSession, envelope: RequestEnvelope) -> list[Trigger]:
    """The triggers on a ticket's project, the delivering connection's first.

    Other connections to the same Jira count too: only a ticket's first arrival is routed, by whichever way.
    """
    ticket = envelope.metadata
    if "project_key" not in ticket:
        return []
    on_project = (
        Trigger.of(envelope.workspace_id).filter_by(project_key=ticket["project_key"]).order_by(Trigger.id)
    )
    triggers = (await session.scalars(on_project)).all()
    own = [each for each in triggers if each.connection_id == ticket["connection_id"]]
    own.sort(key=lambda each: each.trigger_id != ticket["trigger_id"])
    site = ticket["jira_connection_id"]
    return own + [each for each in triggers if site and each.jira_connection_id == site and each not in own]


def taker(triggers: list[Trigger], issue_type: str | None) -> Trigger | None:
    return next(
        (each for each in triggers if not issue_type or type_is_among(issue_type, each.issue_types)), None
    )


async def triage_for(db: Database, runs: Runs, job: RequestJob) -> TriageJob:
    """The run of a request that was routed to triage. Its trigger's types apply unless a person chose."""
    async with db.read() as session:
        request = await Request.find(session, job.workspace_id, job.request_id)
        envelope = request.envelope
        if request.role != "admin" and envelope.source != ChannelSource.JIRA_TRIGGER:
            raise Forbidden(
                "Only an admin can start a triage: it reads Jira and pushes with Turnout's rights."
            )
        trigger = taker(await triggers_for(session, envelope), envelope.metadata.get("issue_type"))
    issue_types = trigger.issue_types if trigger and not envelope.override_workflow_id else None
    return await runs.for_request(envelope, issue_types)
