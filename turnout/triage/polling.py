"""One round of the poll: new tickets, commands in comments, and waiting runs that can continue."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

import structlog
from sqlalchemy import JSON, ColumnElement, or_, select, type_coerce, union

from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import TurnoutError, Unavailable
from turnout.core.settings import Settings
from turnout.intake.polling import TicketPoll
from turnout.routing.tables import Trigger
from turnout.triage.commands import Commands
from turnout.triage.control import Control
from turnout.triage.gates import APPROVAL
from turnout.triage.tables import Run

log = structlog.get_logger(__name__)


class Poller:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        tickets: TicketPoll,
        commands: Commands,
        control: Control,
    ) -> None:
        self._interval = timedelta(seconds=settings.poll_seconds)
        self._longest_wait = timedelta(seconds=settings.max_wait_seconds)
        self._db = db
        self._tickets = tickets
        self._commands = commands
        self._control = control

    @property
    def _may_be_answered(self) -> ColumnElement[bool]:
        has_asked: ColumnElement[bool] = (
            type_coerce(Run.ending, JSON)["kind"].as_string() == "needs_information"
        )
        return (
            (Run.status == "declined")
            & (Run.mode == "live")
            & (Run.ended_at > now() - self._longest_wait)
            & has_asked
        )

    async def workspaces(self) -> Sequence[UUID]:
        """Those with something to poll."""
        followed = select(Run.workspace_id).where(or_(Run.status == "waiting", self._may_be_answered))
        async with self._db.read() as session:
            return (await session.scalars(union(select(Trigger.workspace_id), followed))).all()

    async def poll(self, workspace_id: UUID) -> None:
        """Failures are logged, and a later round retries them."""
        # A new trigger is not polled for its first interval, so creating one calls no service.
        settled = Trigger.tracker_connection_id.is_not(None) & (Trigger.created_at <= now() - self._interval)
        asking = select(Run.site, Run.issue_key).filter_by(workspace_id=workspace_id, waiting_for=APPROVAL)
        async with self._db.read() as session:
            triggers = (await session.scalars(Trigger.of(workspace_id).where(settled))).all()
            undecided = {(site, key) for site, key in await session.execute(asking)}
            unwatched = Run.project_key.not_in([each.project_key for each in triggers])
            asked = select(Run.site, Run.issue_key).filter_by(workspace_id=workspace_id)
            undecided |= {
                (site, key)
                for site, key in await session.execute(asked.where(unwatched, self._may_be_answered))
            }

        async def ask(connection_id: int | None) -> None:
            for trigger in (each for each in triggers if each.tracker_connection_id == connection_id):
                with _logged("Polling for tickets", trigger=trigger.id):
                    await self._tickets.fetch_new(trigger)
                with _logged("Polling for commands", trigger=trigger.id):
                    undecided.difference_update(await self._poll_commands(trigger))

        await asyncio.gather(*map(ask, {each.tracker_connection_id for each in triggers}))
        for site, key in undecided:  # such as one started by hand, in a project with no trigger
            await self.read_commands(workspace_id, site, key)
        with _logged("Waking runs", workspace=str(workspace_id)):
            await self._control.release(workspace_id)

    async def read_commands(self, workspace_id: UUID, site: str, key: str) -> None:
        with _logged("Reading commands", ticket=key):
            await self._commands.obey(workspace_id, site, key)

    async def _poll_commands(self, trigger: Trigger) -> set[tuple[str, str]]:
        began = now()
        site, keys = await self._tickets.updated(trigger)
        triaged = select(Run.issue_key).filter_by(workspace_id=trigger.workspace_id, site=site, mode="live")
        async with self._db.read() as session:
            known = set(await session.scalars(triaged.where(Run.issue_key.in_(keys))))
        for key in known:
            try:
                await self._commands.obey(trigger.workspace_id, site, key)
            except Unavailable:
                raise
            except TurnoutError as error:  # it would fail again, and hold up every other ticket
                log.warning("Reading commands failed", ticket=key, because=str(error))
        await self._tickets.advance(trigger, comments_polled_at=began)
        return {(site, key) for key in known}


@contextmanager
def _logged(work: str, **where: object) -> Iterator[None]:
    try:
        yield
    except TurnoutError as error:
        log.warning(f"{work} failed", because=str(error), **where)
    except Exception:  # one site's odd answer must not end the round
        log.exception(f"{work} failed", **where)
