from turnout.agents.tables import BUG_TRIAGE, Workflow
from turnout.db.database import Database
from turnout.db.paging import Page, Paging, read_page
from turnout.fields import View
from turnout.workspaces.caller import Caller


class WorkflowView(View):
    id: int
    slug: str
    name: str


class Workflows:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def page(self, caller: Caller, paging: Paging) -> Page[WorkflowView]:
        query = Workflow.of(caller.workspace_id)
        async with self._db.read() as session:
            return await read_page(session, query, Workflow.id, paging, WorkflowView.model_validate)

    async def bug_triage(self, caller: Caller) -> WorkflowView:
        async with self._db.read() as session:
            row = await session.scalar(Workflow.of(caller.workspace_id).filter_by(slug=BUG_TRIAGE))
            return WorkflowView.model_validate(row)
