import secrets
from datetime import datetime
from typing import Self
from uuid import UUID

from sqlalchemy import JSON, BigInteger, ForeignKey, Index, Text, UniqueConstraint, false, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Mapped, defer, mapped_column
from sqlalchemy.orm.interfaces import LoaderOption

from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned, now
from turnout.core.errors import NotFound
from turnout.core.jobs import TRIAGE_QUEUE, PullJob, Timing, TriageJob
from turnout.llm.messages import Image
from turnout.testbed.proof import Proof
from turnout.triage.fixer.progress import Progress
from turnout.triage.records import (
    Approval,
    Cleanup,
    CommentStatus,
    Conventions,
    Ending,
    Excerpt,
    Mode,
    Plan,
    Pull,
    PullState,
    RunStatus,
    Step,
    StepRecord,
    Submission,
    Ticket,
    TicketMove,
)
from turnout.workspaces.repositories import RepositoryView
from turnout.workspaces.repository_options import RepositoryOptions


class Run(Owned):
    """One attempt at one ticket."""

    __tablename__ = "triage_runs"
    __table_args__ = (
        UniqueConstraint("workspace_id", "issue_key", "site", "attempt"),
        Index(None, "workspace_id", "id"),
        Index(None, "status"),
        Index(None, "pull_state"),
        Index(None, "comment"),
        Index(None, "unanswered_writes"),
        IDS_NEVER_REUSED,
    )
    noun = "run"

    id: Mapped[int] = mapped_column(primary_key=True)
    token: Mapped[str] = mapped_column(
        default=lambda: secrets.token_hex(6)
    )  # marks all of its outside writes
    request_id: Mapped[UUID | None] = mapped_column(ForeignKey("requests.id"), unique=True)
    mode: Mapped[Mode] = mapped_column(Text)
    site: Mapped[str]  # the tracker's, or the path of a local repository
    tracker_connection_id: Mapped[int | None] = mapped_column("jira_connection_id")
    issue_key: Mapped[str]
    project_key: Mapped[str] = mapped_column(server_default="")
    attempt: Mapped[int]
    issue_types: Mapped[list[str] | None] = mapped_column(JSON)  # the trigger's; None if a person asked
    hint: Mapped[str | None]  # from whoever asked for this attempt
    local_options: Mapped[RepositoryOptions | None] = mapped_column(Document(RepositoryOptions))

    status: Mapped[RunStatus] = mapped_column(Text, default="running")
    # A fencing token: each activity raises it, and only the newest may write.
    fence: Mapped[int] = mapped_column(default=0)
    steps: Mapped[list[StepRecord]] = mapped_column(
        Document(list[StepRecord]), default=lambda: [StepRecord(step=step) for step in Step]
    )
    ticket: Mapped[Ticket | None] = mapped_column(Document(Ticket))
    screenshots: Mapped[list[Image] | None] = mapped_column(Document(list[Image]), deferred=True)
    repository: Mapped[RepositoryView | None] = mapped_column(Document(RepositoryView))
    repository_id: Mapped[int | None] = mapped_column(index=True)
    handled_commands: Mapped[list[str] | None] = mapped_column(JSON)  # the ids of their comments
    # The first release kept only the highest of Jira's ids.
    handled_up_to: Mapped[int] = mapped_column("seen_comment_id", BigInteger, default=0)
    waiting_for: Mapped[str | None]
    waiting_since: Mapped[datetime | None]
    admitted: Mapped[bool] = mapped_column(default=False)  # it counts against the cap on open pull requests
    base_branch: Mapped[str | None]
    base_commit: Mapped[str | None]
    excerpts: Mapped[list[Excerpt] | None] = mapped_column(Document(list[Excerpt]))
    plan: Mapped[Plan | None] = mapped_column(Document(Plan))
    conventions: Mapped[Conventions] = mapped_column(Document(Conventions), default=Conventions)
    approval: Mapped[Approval | None] = mapped_column(Document(Approval))
    progress: Mapped[Progress | None] = mapped_column(Document(Progress))
    patch: Mapped[str | None]
    submission: Mapped[Submission | None] = mapped_column(Document(Submission))
    proof: Mapped[Proof | None] = mapped_column(Document(Proof))
    branch: Mapped[str | None]
    head_commit: Mapped[str | None]  # set before the push: only a branch at this commit is ours to delete
    pull_request: Mapped[Pull | None] = mapped_column(Document(Pull))
    pull_state: Mapped[PullState | None] = mapped_column(Text)  # on the run that opened it
    adopted_attempt: Mapped[int | None]  # the earlier attempt whose open pull request this one finishes
    ticket_move: Mapped[TicketMove | None] = mapped_column(Text)  # to the review status, in step 6
    ending: Mapped[Ending | None] = mapped_column(Document(Ending))
    cleanup: Mapped[Cleanup] = mapped_column(Document(Cleanup), default=Cleanup)
    comment: Mapped[CommentStatus | None] = mapped_column(Text)
    unanswered_writes: Mapped[int] = mapped_column(server_default="0")  # until a recheck has been started
    unanswered_since: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    # Set by every change, and cleared once a notice for the repository's channel is stored.
    has_news: Mapped[bool] = mapped_column(server_default=false(), onupdate=True, index=True)

    @classmethod
    async def of_job(cls, session: AsyncSession, job: TriageJob | PullJob, *, lock: bool = False) -> Self:
        """After a restore from a backup, another ticket's run can have the id that a workflow knows."""
        run = await cls.find(session, job.workspace_id, job.run_id, lock=lock)
        if job.workflow_id not in (run.workflow_id, run.pull_workflow_id):
            raise NotFound(f"This workflow's run is no longer in the database: run {run.id} is another's.")
        return run

    @classmethod
    def without_bulk(cls) -> list[LoaderOption]:
        return [defer(cls.progress), defer(cls.excerpts), defer(cls.patch)]

    @property
    def workflow_id(self) -> str:
        return f"triage-{self.issue_key}-attempt-{self.attempt}-{self.token}"

    @property
    def pull_workflow_id(self) -> str:
        return f"pull-{self.issue_key}-attempt-{self.attempt}-{self.token}"

    @property
    def summary(self) -> str | None:
        return self.ticket.summary if self.ticket else None

    @property
    def marker(self) -> str:
        return f"turnout-{self.token}"

    @property
    def is_live(self) -> bool:
        """Only a live run waits, counts against caps, and comments on its ticket."""
        return self.mode == "live"

    @property
    def found_no_ticket(self) -> bool:
        """Somebody started it by hand, for a key that no ticket had then. One may have been filed since."""
        ending = self.ending
        is_missing = ending and ending.step == Step.READ and ending.error_type in ("NotFound", "TicketGone")
        return bool(is_missing and self.issue_types is None)

    @property
    def step_reached(self) -> Step:
        return next((each.step for each in self.steps if each.status != "done"), Step.UPDATE)

    @property
    def has_asked(self) -> bool:
        """It ended with questions for the reporter."""
        return self.ending is not None and self.ending.kind == "needs_information"

    @property
    def keeps_pull(self) -> bool:
        """It stopped in its last step, when the pull request was complete."""
        return bool(self.ending and self.ending.step == Step.UPDATE and self.pull_request)

    @property
    def can_finish(self) -> bool:
        """False while the workflow is still posting the comment, since it then retries the undo itself."""
        return self.comment == "abandoned" or bool(self.cleanup.owed and self.comment != "owed")

    @property
    def caveats(self) -> list[str]:
        """What its status alone does not say."""
        has_fix = self.status == "succeeded" or self.keeps_pull
        proof = self.proof.status if self.proof and has_fix else "proven"
        holds = {
            proof.replace("_", " "): proof != "proven",
            "pull request kept": self.keeps_pull and self.status != "undoing",
            "branch kept": self.cleanup.kept and not self.keeps_pull,
            "undo owed": self.cleanup.owed,
            "comment owed": self.comment == "owed",
            "comment not posted": self.comment == "abandoned",
        }
        return [words for words, is_so in holds.items() if is_so]

    @property
    def options(self) -> RepositoryOptions:
        return self.repository.options if self.repository else self.local_options or RepositoryOptions()

    @property
    def repository_name(self) -> str:
        return self.repository.full_name if self.repository else self.site

    def has_handled(self, comment_id: str) -> bool:
        is_old = comment_id.isdecimal() and 0 < int(comment_id) <= self.handled_up_to
        return is_old or comment_id in (self.handled_commands or ())

    def job(self, timing: Timing) -> TriageJob:
        return TriageJob(
            workspace_id=self.workspace_id,
            run_id=self.id,
            issue_key=self.issue_key,
            attempt=self.attempt,
            workflow_id=self.workflow_id,
            # A local path means something only to the command that named it, so that command runs it.
            queue=f"{TRIAGE_QUEUE}-{self.token}" if self.mode == "local" else TRIAGE_QUEUE,
            timing=timing,
            request_id=self.request_id,
        )

    def pull_job(self, timing: Timing) -> PullJob:
        return PullJob(
            workspace_id=self.workspace_id,
            run_id=self.id,
            issue_key=self.issue_key,
            workflow_id=self.pull_workflow_id,
            timing=timing,
        )

    def begin_undoing(self, ending: Ending) -> None:
        self.status, self.ending, self.waiting_for = "undoing", ending, None
        outcome = "cancelled" if ending.cancelled else "failed"
        self.steps = self.with_step(ending.step, status=outcome, summary=ending.reason, ended_at=now())

    def record_of(self, step: Step) -> StepRecord:
        return next(each for each in self.steps if each.step == step)

    def with_step(self, step: Step, **changes: object) -> list[StepRecord]:
        return [each.model_copy(update=changes) if each.step == step else each for each in self.steps]


async def run_id_of(session: AsyncSession, request_id: UUID) -> int | None:
    return await session.scalar(select(Run.id).filter_by(request_id=request_id))
