"""What a workspace has set for its model calls: its own model, and its monthly budget."""

from uuid import UUID

from pydantic import Field
from sqlalchemy import select

from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.fields import Input, View
from turnout.llm.ledger import spent_this_month
from turnout.llm.models import Terms
from turnout.workspaces.changes import record
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import ModelCredentials
from turnout.workspaces.tables import Workspace


class NewBudget(Input):
    monthly_budget_usd: float | None = Field(
        None,
        ge=0,
        le=1e9,
        description="US dollars for all model calls in a calendar month, in UTC. Empty means no budget.",
    )


class BudgetView(View):
    monthly_budget_usd: float | None
    spent_usd: float = Field(description="This month, on models whose price is known.")


class ModelTerms:
    def __init__(self, db: Database, connections: Connections) -> None:
        self._db = db
        self._connections = connections

    async def of(self, workspace_id: UUID) -> Terms:
        own = await self._connections.of_kind(workspace_id, ModelCredentials)
        return Terms(next(iter(own.values()), None), await self._monthly_budget(workspace_id))

    async def budget(self, caller: Caller) -> BudgetView:
        caller.require_admin()
        monthly = await self._monthly_budget(caller.workspace_id)
        async with self._db.read() as session:
            spent = await spent_this_month(session, caller.workspace_id)
        return BudgetView(monthly_budget_usd=monthly, spent_usd=spent)

    async def set_budget(self, caller: Caller, new: NewBudget) -> BudgetView:
        caller.require_admin()
        async with self._db.write() as session:
            workspace = await session.get_one(Workspace, caller.workspace_id)
            before = {"monthly_budget_usd": workspace.monthly_budget_usd}
            workspace.monthly_budget_usd = new.monthly_budget_usd
            record(session, caller, "changed", "option", None, "budget", before=before, after=dict(new))
        return await self.budget(caller)

    async def _monthly_budget(self, workspace_id: UUID) -> float | None:
        async with self._db.read() as session:
            return await session.scalar(select(Workspace.monthly_budget_usd).filter_by(id=workspace_id))
