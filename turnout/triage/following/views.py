from datetime import datetime
from typing import Literal

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.fields import View
from turnout.core.roles.reviews import Check, Remark
from turnout.llm.ledger import Usage, usage_of
from turnout.llm.tables import ModelCall
from turnout.testbed.proof import Proof
from turnout.triage.following.records import Cause, Following, Outcome
from turnout.triage.following.tables import FollowedPull, Revision
from turnout.triage.pull_text import withheld
from turnout.triage.records import Submission
from turnout.triage.tables import Run
from turnout.workspaces.tables import Repository

State = Following | Literal["switched_off"]

_STANDINGS: dict[State, str] = {
    "on": "Turnout answers its reviews, fixes its failed checks and resolves its conflicts.",
    "stopped": "Turnout was told to stop following it.",
    "unasked": "An earlier release opened it, so Turnout follows it only once somebody asks.",
    "handed_over": "It has reached a cap, so Turnout has handed it over.",
    "switched_off": "Its repository has follow_pulls switched off, or has been removed.",
}


class _Revision(View):
    number: int
    cause: Cause
    why: str
    remarks: list[Remark]
    checks: list[Check]
    submission: Submission | None
    diff: str | None = Field(description="What it changed. Of a merge, how the conflicts were resolved.")
    proof: Proof | None = Field(description="Of the pull request's whole change.")
    commit: str | None
    outcome: Outcome | None = Field(description="Null while it is being written.")
    reason: str | None = Field(description="Why nothing was pushed.")
    unsaid: str | None = Field(description="Why the pull request could not be told.")
    created_at: datetime
    ended_at: datetime | None


class RevisionView(_Revision):
    replies: dict[int, str] = Field(description="The model's own, by the remark's place from 1.")
    work: list[str] = Field(description="What the model did: a line for each action.")
    withheld: list[str] = Field(description="What the model wrote, and the diff does not hold.")
    usage: Usage


class FollowingView(View):
    workflow_id: str
    state: State
    standing: str = Field(description="The state in words.")
    is_busy: bool = Field(description="A revision is under way, or about to begin.")
    waiting_for: str | None
    problem: str | None = Field(description="Why the pull request could not be read last time.")
    ignored: list[str] = Field(description="The last requests that did not count, each with the reason.")
    merged_at: datetime | None
    revisions: list[RevisionView]


async def following_of(session: AsyncSession, run: Run) -> FollowingView | None:
    if not (run.pull_state and (pull := await session.get(FollowedPull, run.id))):
        return None
    repository = await session.scalar(Repository.of(run.workspace_id).filter_by(id=run.repository_id))
    state: State = pull.following if repository and repository.options.follow_pulls else "switched_off"
    is_due = run.pull_state == "open" and state == "on" and pull.memory.asked_by and not pull.waiting_for
    standing = "A revision has been asked for, and is about to begin." if is_due else _STANDINGS[state]
    if pull.waiting_for:
        standing = f"A revision is waiting for: {pull.waiting_for}."
    rows = await session.scalars(select(Revision).filter_by(run_id=run.id).order_by(Revision.number))
    revisions = [
        RevisionView(
            **dict(_Revision.model_validate(row)),
            replies=row.progress.replies if row.progress else {},
            work=row.progress.journal() if row.progress else [],
            withheld=withheld(row.submission) if row.submission else [],
            usage=await usage_of(session, (ModelCall.run_id == run.id) & (ModelCall.revision == row.number)),
        )
        for row in rows.all()
    ]
    return FollowingView(
        workflow_id=run.pull_workflow_id,
        state=state,
        standing=standing if run.pull_state == "open" else f"It was {run.pull_state}.",
        is_busy=bool(is_due) or any(not each.ended_at for each in revisions),
        waiting_for=pull.waiting_for,
        problem=pull.problem,
        ignored=pull.memory.ignored,
        merged_at=pull.merged_at,
        revisions=revisions,
    )
