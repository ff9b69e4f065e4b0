from typing import Self
from uuid import UUID

from pydantic import model_validator
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tables import Agent, Workflow
from turnout.core.fields import Id, Input


class OptionalTarget(Input):
    """An agent or a workflow, as users name one."""

    agent_id: Id | None = None
    workflow_id: Id | None = None

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        if self.agent_id and self.workflow_id:
            raise ValueError("choose agent_id or workflow_id, not both")
        return self

    async def find(self, session: AsyncSession, workspace_id: UUID) -> Agent | Workflow | None:
        """Raises `NotFound` for an id that is not this workspace's."""
        if self.agent_id:
            return await Agent.find(session, workspace_id, self.agent_id)
        if self.workflow_id:
            return await Workflow.find(session, workspace_id, self.workflow_id)
        return None


class Target(OptionalTarget):
    @model_validator(mode="after")
    def _one(self) -> Self:
        if not (self.agent_id or self.workflow_id):
            raise ValueError("choose where it goes, with agent_id or workflow_id")
        return self
