"""What each button does. Anybody who sees one can press it, so the services authorise each press."""

import re
from contextlib import suppress
from uuid import UUID

from turnout.agents.tools.calls import Calls, Confirmation
from turnout.channels.inbox import ChannelInbox
from turnout.channels.replies import Replies
from turnout.channels.tables import AskedAgain, Task
from turnout.channels.visit import Visit
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.errors import Conflict, Forbidden, Invalid, NotFound
from turnout.core.jobs import Runner, Timing
from turnout.core.requests import Request
from turnout.core.roles.channel import Pressed, Said
from turnout.core.settings import Settings
from turnout.intake.requests import Requests
from turnout.routing.lessons import Lessons, NewCorrection
from turnout.triage.control import Control, Decision

_NUMBER, _UUID = r"([1-9]\d{0,8})", r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"


class Presses:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        inbox: ChannelInbox,
        replies: Replies,
        requests: Requests,
        corrections: Lessons,
        calls: Calls,
        control: Control,
        runner: Runner,
    ) -> None:
        self._timing = Timing.of(settings)
        self._db = db
        self._inbox = inbox
        self._replies = replies
        self._requests = requests
        self._corrections = corrections
        self._calls = calls
        self._control = control
        self._runner = runner

    async def act(self, visit: Visit, press: Pressed) -> None:
        try:
            if caller := await visit.caller(press.person):
                await self._act(visit, press, caller)
        except (Conflict, Forbidden, Invalid, NotFound) as error:
            await visit.outbox.tell(press.thread, press.person, str(error))

    async def _act(self, visit: Visit, press: Pressed, caller: Caller) -> None:
        command = press.command
        if found := re.fullmatch(f"(allow|decline) {_NUMBER}", command):
            await self._confirm(caller, int(found[2]), approve=found[1] == "allow")
        elif found := re.fullmatch(f"(approve|reject) {_NUMBER} ([0-9a-f]{{16}})", command):
            decision = Decision(plan_hash=found[3], note=None)
            await self._control.decide(caller, int(found[2]), decision, approve=found[1] == "approve")
        elif found := re.fullmatch(f"correct {_UUID} {_NUMBER}", command):
            await self._correct(visit, caller, UUID(found[1]), int(found[2]))
        elif found := re.fullmatch(f"undo {_UUID}", command):
            await self._undo(visit, caller, UUID(found[1]))
        elif found := re.fullmatch(f"again {_UUID}", command):
            await self._ask_again(caller, UUID(found[1]))
        else:
            raise Invalid("Turnout does not know that button.")

    async def _confirm(self, caller: Caller, call_id: int, *, approve: bool) -> None:
        try:
            call = await self._calls.confirm(caller, call_id, Confirmation(approve=approve))
        except NotFound:
            raise Forbidden("Only the person who made the request can answer this.") from None
        if call.request_id:
            task = await self._reply_to(caller, call.request_id)
            await self._runner.signal(task.job(self._timing).workflow_id, "wake")

    async def _correct(self, visit: Visit, caller: Caller, request_id: UUID, agent_id: int) -> None:
        task = await self._reply_to(caller, request_id)
        made = await self._corrections.correct(
            caller, NewCorrection(request_id=request_id, correct_agent_id=agent_id)
        )
        note = f"Corrected by {caller.user.name or caller.user.id}. {made.effect}"
        await self._replies.finish(visit, task.matter.thread, request_id, note)

    async def _undo(self, visit: Visit, caller: Caller, request_id: UUID) -> None:
        task = await self._reply_to(caller, request_id)
        with suppress(NotFound):  # pressed twice
            await self._corrections.withdraw(caller, request_id)
        await self._replies.finish(visit, task.matter.thread, request_id)

    async def _ask_again(self, caller: Caller, request_id: UUID) -> None:
        """Runs as the message's sender, whoever pressed, so that it gets nobody else's rights or memory."""
        task = await self._reply_to(caller, request_id)
        assert isinstance(task.matter, Said | AskedAgain), "only a message has a request"
        request = await self._requests.get(caller, request_id)
        if not (agent_id := request.corrected_agent_id):
            raise Conflict("That correction has been withdrawn.")
        again = AskedAgain(
            thread=task.matter.thread,
            person=task.matter.person,
            content=request.envelope.content,
            agent_id=agent_id,
        )
        key = f"again/{request_id}/{agent_id}"
        await self._inbox.store(task.workspace_id, task.connection_id, key, task.lane, again)

    async def _reply_to(self, caller: Caller, request_id: UUID) -> Task:
        async with self._db.read() as session:
            task = await session.scalar(Task.of(caller.workspace_id).filter_by(request_id=request_id))
            if task is None:
                raise NotFound("Turnout no longer has that message.")
            request = await Request.find(session, caller.workspace_id, request_id)
        if not (caller.is_admin or request.user_id == caller.user.id):
            raise Forbidden("Only the person who asked, or an admin, can correct this.")
        return task
