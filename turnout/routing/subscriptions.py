from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.envelope import RequestEnvelope
from turnout.routing.tables import Trigger, type_is_among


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


def matching_trigger(triggers: list[Trigger], issue_type: str | None) -> Trigger | None:
    return next(
        (each for each in triggers if not issue_type or type_is_among(issue_type, each.issue_types)), None
    )
