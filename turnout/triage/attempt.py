"""What a step works with: its run, the run's tracker and code host, and the check before each write."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import case, literal, update

from turnout.code.git import Remote
from turnout.core.db.base import UtcTime, now
from turnout.core.db.database import Database
from turnout.core.errors import Conflict, TurnoutError, Unavailable
from turnout.core.roles.code_host import CodeHost
from turnout.core.roles.comment import Block, Comment
from turnout.core.roles.tracker import Tracker
from turnout.core.settings import Settings
from turnout.llm.ledger import Account
from turnout.llm.models import Models
from turnout.triage.roles import Roles
from turnout.triage.tables import Run
from turnout.triage.testbeds import Testbeds
from turnout.workspaces.connections import Connections
from turnout.workspaces.repositories import Repositories

Value = TypeVar("Value")


class Superseded(Conflict):
    """Temporal gave up on this activity, and a newer one has taken over the run."""


@dataclass
class Attempt:
    run: Run
    roles: Roles
    settings: Settings
    db: Database
    connections: Connections
    repositories: Repositories
    models: Models
    testbeds: Testbeds
    has_written: bool = False

    @property
    def account(self) -> Account:
        return Account(self.run.workspace_id, "fix", request_id=self.run.request_id, run_id=self.run.id)

    async def tracker(self) -> Tracker:
        return await self.roles.tracker(self.run)

    async def host(self) -> CodeHost:
        return await self.roles.host(self.run)

    async def remote(self) -> Remote:
        return await Remote.on(await self.host())

    async def held_secrets(self) -> list[str]:
        return [*self.settings.held_secrets, *await self.connections.held_secrets(self.run.workspace_id)]

    async def save(self, **values: Any) -> None:
        ours = update(Run).filter_by(id=self.run.id, fence=self.run.fence)
        async with self.db.write() as session:
            if not await session.scalar(ours.values(fence=self.run.fence, **values).returning(Run.id)):
                raise Superseded("A newer try has taken over this run.")
        for name, value in values.items():
            setattr(self.run, name, value)

    async def write(self, effect: Callable[[], Coroutine[Any, Any, Value]]) -> Value:
        """Make one outside write, unless a newer activity has taken over the run (see `Run.fence`).

        A cancellation waits for it: otherwise the undo could run before the write takes effect.
        """
        await self.save()
        self.has_written = True

        async def counted() -> Value:
            async with self.awaiting_answer():
                return await effect()

        task = asyncio.create_task(counted())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.gather(task, return_exceptions=True)
            raise

    @asynccontextmanager
    async def awaiting_answer(self) -> AsyncIterator[None]:
        """Around an outside write. It is recorded first, so that it is rechecked even after a crash."""
        its_run, count = update(Run).filter_by(id=self.run.id), Run.unanswered_writes
        since = case((count > 0, Run.unanswered_since), else_=literal(now(), UtcTime))
        async with self.db.write() as session:
            await session.execute(its_run.values(unanswered_writes=count + 1, unanswered_since=since))
        is_answered = False
        try:
            yield
            is_answered = True
        except TurnoutError as error:
            is_answered = not isinstance(error, Unavailable)
            raise
        finally:
            if is_answered:
                async with self.db.write() as session:
                    await session.execute(its_run.where(count > 0).values(unanswered_writes=count - 1))

    async def comment_once(self, kind: str, blocks: Sequence[Block]) -> None:
        """Trackers have no idempotency key, so each comment is signed, and looked for first."""
        run, tracker = self.run, await self.tracker()
        reference = f"{run.marker}-{kind}"
        signed = [each for each in await tracker.comments(run.issue_key) if reference in each.body]
        if signed:
            own_id = (await tracker.myself()).id
            if any(each.author and each.author.id == own_id for each in signed):
                return
        await self.comment(kind, blocks)

    async def comment(self, kind: str, blocks: Sequence[Block]) -> None:
        run, tracker = self.run, await self.tracker()
        comment = Comment(blocks, f"Turnout, attempt {run.attempt}, {run.marker}-{kind}")
        # If the ticket was never read, hide the comment from customers to be safe.
        internal = run.ticket is None or run.ticket.service_desk
        await self.write(lambda: tracker.add_comment(run.issue_key, comment, internal=internal))


AttemptOf = Callable[[Run], Attempt]
