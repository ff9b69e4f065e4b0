from datetime import datetime

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned, now
from turnout.core.roles.reviews import Check, Remark
from turnout.testbed.proof import Proof
from turnout.triage.fixer.progress import Progress
from turnout.triage.fixer.revising import Start
from turnout.triage.following.records import Cause, Following, Memory, Outcome
from turnout.triage.records import Submission


class FollowedPull(Owned):
    """The pull request that a run opened. Whether it is open is stored on the run."""

    __tablename__ = "pull_requests"
    __table_args__ = (Index(None, "workspace_id", "repository"), Index(None, "due_at"))
    noun = "pull request"

    id: Mapped[int] = mapped_column(ForeignKey("triage_runs.id"), primary_key=True)
    repository: Mapped[str]  # owner/name, in lower case
    number: Mapped[int]
    following: Mapped[Following] = mapped_column(Text, default="on")
    head_commit: Mapped[str]  # as last seen
    memory: Mapped[Memory] = mapped_column(Document(Memory), default=Memory)
    changed_at: Mapped[datetime] = mapped_column(default=now)  # the older this is, the less often it is read
    due_at: Mapped[datetime | None] = mapped_column(default=now)  # its next look. None once it is over
    waiting_for: Mapped[str | None]
    problem: Mapped[str | None]  # why the last look failed
    failed_looks: Mapped[int] = mapped_column(default=0)
    has_persons_commit: Mapped[bool] = mapped_column(default=False)
    merged_at: Mapped[datetime | None]


class Revision(Owned):
    __tablename__ = "revisions"
    __table_args__ = (UniqueConstraint("run_id", "number"), IDS_NEVER_REUSED)
    noun = "revision"

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("pull_requests.id"))
    number: Mapped[int]
    cause: Mapped[Cause] = mapped_column(Text)
    why: Mapped[str]  # the cause in words
    by_person: Mapped[bool]  # and not by a bot, a check or a conflict
    remarks: Mapped[list[Remark]] = mapped_column(Document(list[Remark]), default=list)
    checks: Mapped[list[Check]] = mapped_column(Document(list[Check]), default=list)

    fence: Mapped[int] = mapped_column(default=0)  # a fencing token, like a run's
    parent_commit: Mapped[str | None]  # the branch's head when the work began
    base_commit: Mapped[str | None]  # on the base branch: what the whole change is proven against
    start: Mapped[Start | None] = mapped_column(Document(Start))
    progress: Mapped[Progress | None] = mapped_column(Document(Progress))
    submission: Mapped[Submission | None] = mapped_column(Document(Submission))
    diff: Mapped[str | None]  # what this revision changes. Of a merge, how its conflicts were resolved
    proof: Mapped[Proof | None] = mapped_column(Document(Proof))
    commit: Mapped[str | None]  # set before the push
    outcome: Mapped[Outcome | None] = mapped_column(Text)
    reason: Mapped[str | None]  # why nothing was pushed
    unsaid: Mapped[str | None]  # why the pull request was not told
    ended_at: Mapped[datetime | None]
