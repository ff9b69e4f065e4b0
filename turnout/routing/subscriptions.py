from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.envelope import RequestEnvelope
from turnout.core.roles.tracker import takes_type
from turnout.routing.tables import Trigger


async def triggers_for(session: AsyncSession, envelope: RequestEnvelope) -> list[Trigger]:
    """The triggers on a ticket's project, the delivering connection's first.

    Other connections to the same tracker count too: only a ticket's first arrival is routed.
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
    return own + [
        each for each in triggers if site and each.tracker_connection_id == site and each not in own
    ]


def matching_trigger(triggers: list[Trigger], types: list[str] | None) -> Trigger | None:
    return next((each for each in triggers if takes_type(each.issue_types, types)), None)


def why_unwanted(triggers: list[Trigger], types: list[str] | None) -> str:
    wanted = ", ".join(dict.fromkeys(name for each in triggers for name in each.issue_types))
    has = f"The ticket's type is {', '.join(types)}" if types else "The ticket has no type or label"
    return f"{has}, and its project's triggers take only: {wanted}."
