from datetime import datetime
from urllib.parse import quote
from uuid import UUID

from pydantic import Field

from turnout.fields import View
from turnout.settings import Settings
from turnout.triage.records import (
    Cleanup,
    CommentStatus,
    Ending,
    Mode,
    Plan,
    Pull,
    RunStatus,
    StepRecord,
    Ticket,
)
from turnout.usage.ledger import Usage


class RunSummary(View):
    id: int
    issue_key: str
    attempt: int
    mode: Mode
    status: RunStatus
    steps: list[StepRecord]
    branch: str | None
    pull_request: Pull | None
    ending: Ending | None
    comment: CommentStatus | None = Field(description="The closing comment on the ticket.")
    created_at: datetime
    ended_at: datetime | None


class RunRecord(RunSummary):
    request_id: UUID | None
    workflow_id: str
    ticket: Ticket | None
    base_branch: str | None
    base_commit: str | None
    plan: Plan | None
    patch: str | None
    cleanup: Cleanup


class RunView(RunRecord):
    usage: Usage
    next_step: str | None
    temporal_url: str | None


def temporal_url(settings: Settings, workflow_id: str) -> str | None:
    namespace = f"{settings.temporal_ui_url}/namespaces/{settings.temporal_namespace}"
    return settings.temporal_ui_url and f"{namespace}/workflows/{quote(workflow_id)}"
