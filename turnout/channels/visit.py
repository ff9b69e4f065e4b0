from dataclasses import dataclass

from sqlalchemy import update

from turnout.channels.outbox import Outbox
from turnout.channels.tables import Task
from turnout.core.caller import Caller, RequestUser
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Forbidden
from turnout.core.roles.channel import Channel
from turnout.core.roles.credentials import ChannelCredentials
from turnout.workspaces.people import REMOVED
from turnout.workspaces.tables import Person, take_turn

_REFUSALS = {
    "guest": "Turnout does not answer guests. An admin can let you in, under Set-up, Access.",
    "outsider": "Turnout does not answer people from outside. An admin can let you in, under Set-up, Access.",
}


@dataclass(frozen=True)
class Visit:
    """One try at a channel task, with the channel's client."""

    db: Database
    task: Task
    credentials: ChannelCredentials
    channel: Channel
    outbox: Outbox

    async def caller(self, person: str) -> Caller | None:
        """None for a bot. The channel is asked each time, so that a change there counts at once."""
        if not (speaker := await self.channel.speaker(person)):
            return None
        workspace_id, user_id = self.task.workspace_id, f"{self.credentials.kind}:{person}"
        async with self.db.write() as session:
            await take_turn(session, workspace_id)
            row = await session.scalar(Person.of(workspace_id).filter_by(user_id=user_id))
            row = row or Person(workspace_id=workspace_id, user_id=user_id, role="member")
            row.name, row.email, row.standing = speaker.name, speaker.email, speaker.standing
            row.seen_at = now()
            session.add(row)
        if row.removed_at:
            raise Forbidden(REMOVED)
        if row.is_shut_out:
            raise Forbidden(_REFUSALS[speaker.standing])
        user = RequestUser(id=user_id, name=speaker.name, email=speaker.email, auth_type="channel")
        return Caller(workspace_id, row.role, user, may_approve=row.may_approve)

    async def save(self, **values: object) -> None:
        async with self.db.write() as session:
            await session.execute(update(Task).filter_by(number=self.task.number).values(values))
