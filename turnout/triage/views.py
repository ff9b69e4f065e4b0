from datetime import datetime
from urllib.parse import quote
from uuid import UUID

from pydantic import Field

from turnout.core.fields import View
from turnout.core.settings import Settings
from turnout.llm.ledger import Usage
from turnout.testbed.proof import Proof
from turnout.triage.fixer.transcript import ToolUse
from turnout.triage.following.views import FollowingView
from turnout.triage.records import (
    Approval,
    Cleanup,
    CommentStatus,
    Ending,
    Mode,
    Plan,
    Pull,
    PullState,
    RunStatus,
    StepRecord,
    Submission,
    Ticket,
    TicketMove,
)


class RunSummary(View):
    id: int
    issue_key: str
    summary: str | None = Field(description="The ticket's, once it is read.")
    attempt: int
    mode: Mode
    status: RunStatus
    steps: list[StepRecord]
    branch: str | None
    pull_request: Pull | None
    pull_state: PullState | None = Field(description="As it was when last read.")
    waiting_for: str | None
    ending: Ending | None
    comment: CommentStatus | None = Field(description="The closing comment on the ticket.")
    caveats: list[str] = Field(description='What the status does not say, such as "unproven" or "undo owed".')
    created_at: datetime
    ended_at: datetime | None


class RunRecord(RunSummary):
    request_id: UUID | None
    workflow_id: str
    tracker_connection_id: int | None
    ticket: Ticket | None
    base_branch: str | None
    base_commit: str | None
    plan: Plan | None
    hint: str | None
    approval: Approval | None
    patch: str | None
    submission: Submission | None
    proof: Proof | None
    cleanup: Cleanup
    adopted_attempt: int | None = Field(description="The earlier attempt whose open pull request it took.")
    ticket_move: TicketMove | None = Field(description="To the review status. Null if none was made.")
    keeps_pull: bool = Field(description="It stopped in its last step, so its pull request stays.")
    can_finish: bool = Field(description="An undo or a comment is left, which `POST /finish` tries again.")


class RunView(RunRecord):
    work: list[str] = Field(description="What the model did: a line for each action.")
    commands: list[ToolUse] = Field(description="Each of the model's calls, with its output.")
    withheld: list[str] = Field(description="What the model wrote, and the diff does not hold.")
    following: FollowingView | None = Field(description="Its pull request since it was opened.")
    usage: Usage = Field(description="With the revisions'.")
    next_run_id: int | None = Field(description="The ticket's next attempt in the same mode, if any.")
    next_step: str | None
    temporal_url: str | None


def temporal_url(settings: Settings, workflow_id: str) -> str | None:
    namespace = f"{settings.temporal_ui_url}/namespaces/{settings.temporal_namespace}"
    return settings.temporal_ui_url and f"{namespace}/workflows/{quote(workflow_id, safe='')}"
