"""What a look or a revision works with: the pull request, its run and its host."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import defer
from sqlalchemy.orm.attributes import flag_modified

from turnout.core.db.database import Database
from turnout.core.jobs import PullJob
from turnout.core.roles.comment import Block, Comment
from turnout.core.roles.reviews import Remark, Reviews
from turnout.llm.ledger import Usage, usage_of
from turnout.llm.tables import ModelCall
from turnout.testbed.proof import Proof
from turnout.triage.attempt import Attempt, AttemptOf
from turnout.triage.command_text import SIGNATURE
from turnout.triage.following.records import Outcome
from turnout.triage.following.tables import FollowedPull, Revision
from turnout.triage.tables import Run
from turnout.workspaces.repository_options import RepositoryOptions
from turnout.workspaces.tables import Repository


@dataclass
class Followed:
    attempt: Attempt
    pull: FollowedPull
    revisions: list[Revision]  # oldest first, without their transcripts
    repository: Repository | None  # None once it is removed from the workspace

    @classmethod
    async def load(cls, db: Database, attempt_of: AttemptOf, job: PullJob) -> Self:
        """The repository's options are today's, not those that the run began with."""
        heavy = map(defer, (Revision.progress, Revision.start, Revision.diff))
        revisions = select(Revision).filter_by(run_id=job.run_id).order_by(Revision.number).options(*heavy)
        async with db.read() as session:
            run = await Run.of_job(session, job)
            pull = await FollowedPull.find(session, job.workspace_id, job.run_id)
            repository = await session.scalar(Repository.of(job.workspace_id).filter_by(id=run.repository_id))
            followed = cls(attempt_of(run), pull, list(await session.scalars(revisions)), repository)
        if repository and run.repository:
            run.repository = run.repository.model_copy(update={"options": repository.options})
        return followed

    @property
    def run(self) -> Run:
        return self.attempt.run

    @property
    def branch(self) -> str:
        assert self.run.branch, "a pull request has one"
        return self.run.branch

    @property
    def options(self) -> RepositoryOptions:
        return self.run.options

    @property
    def is_switched_off(self) -> bool:
        return not (self.repository and self.options.follow_pulls)

    @property
    def under_way(self) -> Revision | None:
        return next((each for each in self.revisions if not each.ended_at), None)

    @property
    def own_commits(self) -> set[str | None]:
        return {self.run.head_commit, *(each.commit for each in self.revisions)}

    @property
    def last_proof(self) -> tuple[str | None, Proof | None]:
        """Turnout's newest commit on the branch, and what the tests showed of it."""
        pushed = [(each.commit, each.proof) for each in self.revisions if each.outcome == "pushed"]
        return pushed[-1] if pushed else (self.run.head_commit, self.run.proof)

    async def reviews(self) -> Reviews:
        return await self.attempt.roles.reviews(self.run)

    async def spent_on_revisions(self) -> Usage:
        async with self.attempt.db.read() as session:
            return await usage_of(
                session, (ModelCall.run_id == self.run.id) & ModelCall.revision.is_not(None)
            )

    @asynccontextmanager
    async def editing(self) -> AsyncIterator[AsyncSession]:
        """Within the block `pull` is fresh and locked, and its memory can be changed in place."""
        async with self.attempt.db.write() as session:
            self.pull = await FollowedPull.find(session, self.run.workspace_id, self.run.id, lock=True)
            yield session
            flag_modified(self.pull, "memory")

    def signed(self, key: str, blocks: Sequence[Block]) -> Comment:
        return Comment(blocks, f"Turnout, {self.run.marker}-{key}")

    def posted(self, remarks: Sequence[Remark], own_login: str) -> set[str]:
        """The keys that Turnout has signed. Hosts have no idempotency key, so a write looks here first."""
        ours = (each.body for each in remarks if each.author and each.author.login == own_login)
        signatures = filter(None, map(SIGNATURE.search, ours))
        return {each["key"] for each in signatures if each["marker"] == self.run.marker}


async def cut_short(session: AsyncSession, run_id: int, outcome: Outcome, reason: str) -> None:
    """End the revision under way, if there is one. Raising its fence stops its activity at the next save."""
    working = update(Revision).filter_by(run_id=run_id, outcome=None)
    await session.execute(working.values(outcome=outcome, reason=reason, fence=Revision.fence + 1))
