from typing import Literal

from sqlalchemy import Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned
from turnout.sprint.live import LabelReport
from turnout.sprint.models import Model, Plan

SprintStatus = Literal["routing", "labelling", "succeeded", "failed"]


class Search(Model):
    jql: str | None
    sprint: str | None
    project: str | None


class SprintRun(Owned):
    __tablename__ = "sprint_runs"
    __table_args__ = (Index(None, "workspace_id", "id"), IDS_NEVER_REUSED)
    noun = "sprint routing"

    id: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    status: Mapped[SprintStatus] = mapped_column(Text, default="routing")
    error: Mapped[str | None]
    jira_connection_id: Mapped[int | None]
    search: Mapped[Search | None] = mapped_column(Document(Search))  # None if the tickets were given
    # Until it is routed, the plan holds only what was asked for, and an empty result.
    plan: Mapped[Plan] = mapped_column(Document(Plan))
    is_routed: Mapped[bool] = mapped_column(default=False)
    tickets: Mapped[int] = mapped_column(default=0)
    flagged: Mapped[int] = mapped_column(default=0)
    labels: Mapped[LabelReport | None] = mapped_column(Document(LabelReport))

    def keep(self, plan: Plan) -> None:
        self.plan, self.is_routed = plan, True
        self.tickets, self.flagged = len(plan.tickets), len(plan.result.flagged)
