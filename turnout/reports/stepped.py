"""The list of recipes and orchestrations, each with how far it got."""

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tables import BUG_TRIAGE, Workflow, WorkStep
from turnout.core.caller import Caller
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.requests import Request
from turnout.intake.requests import EventView
from turnout.routing.tables import Decision


class SteppedRequest(EventView):
    steps: int = Field(0, description="0 until they are planned.")
    steps_done: int = 0


async def stepped_requests(session: AsyncSession, caller: Caller, paging: Paging) -> Page[SteppedRequest]:
    """Newest first, and also those that failed before they had steps. An admin sees everybody's."""
    triage = select(Workflow.id).filter_by(workspace_id=caller.workspace_id, slug=BUG_TRIAGE)
    in_steps = select(Decision.request_id).where(
        Decision.workspace_id == caller.workspace_id,
        Decision.route_type.in_(("workflow", "orchestrate")),
        Decision.workflow_id.is_distinct_from(triage.scalar_subquery()),
    )
    query = select(Request).where(Request.id.in_(in_steps))
    if not caller.is_admin:
        query = query.filter_by(user_id=caller.user.id)
    page = await read_page(
        session, query, Request.number, paging, SteppedRequest.model_validate, newest_first=True
    )
    listed = {each.id: each for each in page.items}
    counts = select(WorkStep.request_id, func.count(), func.count().filter(WorkStep.status == "done"))
    for id, steps, done in await session.execute(
        counts.where(WorkStep.request_id.in_(listed)).group_by(WorkStep.request_id)
    ):
        listed[id].steps, listed[id].steps_done = steps, done
    return page
