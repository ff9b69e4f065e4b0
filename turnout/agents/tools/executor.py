"""Checks a tool call, gets any confirmation, and runs it at most once."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

import structlog
from pydantic_core import to_jsonable_python
from sqlalchemy import or_, update
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tools import arguments
from turnout.agents.tools.action import COMPOSIO_EXECUTE, Action, Actor, ComposioCall
from turnout.agents.tools.calls import Calls, CallView
from turnout.agents.tools.discovery import SEARCH_TOOLS, Discovery, Search, did_you_mean
from turnout.agents.tools.servers import OutsideTool, ToolServers
from turnout.agents.tools.tables import Call
from turnout.agents.tools.tool import MAX_NAME_CHARS, PLATFORM, Permission, Tool
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Forbidden, Invalid, NotFound, TurnoutError, Unavailable
from turnout.core.fields import checked
from turnout.core.redaction import redact, redact_data
from turnout.core.settings import Settings
from turnout.llm.ledger import Account
from turnout.workspaces.cipher import Cipher
from turnout.workspaces.people import has_lost_access

MAX_WRITES = 10
MAX_RESULT_CHARS = 100_000
TOOLS_FOUND = 7
_UNKNOWN_OUTCOME = "It may have taken effect, so it is not repeated. Check before you do anything more."

log = structlog.get_logger(__name__)


class _Taken(Exception):
    """Another try of the same call has run it, or may have."""


@dataclass(frozen=True)
class _Resolved:
    tool: Tool
    given: dict[str, Any]


class Executor:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        calls: Calls,
        discovery: Discovery,
        servers: ToolServers,
        *,
        app: object,
    ) -> None:
        """`app` is what the actions call. The executor only passes it on."""
        self._time_to_confirm = timedelta(seconds=settings.confirmation_seconds)
        self._cipher = Cipher(settings.encryption_keys)
        self._db = db
        self._calls = calls
        self._discovery = discovery
        self._servers = servers
        self._app = app

    def draft(self, caller: Caller, name: str, written: str) -> Call:
        """The row for a call as the model wrote it, valid or not."""
        shown = {}
        with suppress(Invalid):
            shown = redact_data(arguments.parse(written))
        name = redact(name)[:MAX_NAME_CHARS]
        return Call(
            workspace_id=caller.workspace_id,
            user_id=caller.user.id,
            caller=caller,
            name=name,
            description=name,
            arguments=shown,
            sealed_arguments=self._cipher.seal(
                written.encode(errors="replace").decode(), caller.workspace_id
            ),
            status="queued",
        )

    async def run_now(self, caller: Caller, name: str, given: dict[str, Any]) -> CallView:
        """A read or write action, outside any turn."""
        call = self.draft(caller, name, json.dumps(given))
        async with self._db.write() as session:
            session.add(call)
        return CallView.model_validate(await self.advance(caller.workspace_id, call.id, [PLATFORM]))

    async def advance(self, workspace_id: UUID, call_id: int, assigned: Collection[str]) -> Call:
        """Runs the call until it ends or must wait for a confirmation. Safe to repeat."""
        async with self._calls.changing(workspace_id, call_id) as call:
            if call.is_overdue:
                call.expire()
            elif call.taken_by:
                call.end("interrupted", error=f"The worker was lost during this call. {_UNKNOWN_OUTCOME}")
        if call.status not in ("queued", "running"):
            return call
        try:
            resolved = await self._resolve(call, assigned)
            if call.status == "queued":
                call = await self._admit(call, resolved)
            if call.status != "running":
                return call
            result = _storable(await self._run(call, resolved, assigned))
        except Exception as error:
            return await self._fail(call, error)
        async with self._calls.changing(workspace_id, call_id) as call:
            call.end("succeeded", result=result)
        return call

    async def _resolve(self, call: Call, assigned: Collection[str]) -> _Resolved:
        async with self._db.read() as session:
            if await has_lost_access(session, call.caller):
                raise Forbidden("Whoever asked for this has since lost their access to the workspace.")
        tools = {tool.name: tool for tool in await self._discovery.tools(call.workspace_id)}
        own = {name: tool for name, tool in tools.items() if tool.is_among(assigned)}
        own[SEARCH_TOOLS.name] = SEARCH_TOOLS
        if call.name not in own:
            hint = did_you_mean(call.name, own) or f" {SEARCH_TOOLS.name} finds the ones that you have."
            raise NotFound(f"You have no tool named {call.name!r}.{hint}")
        tool = own[call.name]
        given = arguments.parse(self._cipher.open(call.sealed_arguments or "", call.workspace_id))
        if isinstance(tool, Action) and tool.name == COMPOSIO_EXECUTE:
            inner = arguments.for_action(tool, given)
            assert isinstance(inner, ComposioCall)
            # It comes with `platform`, which must not open every toolkit to an agent.
            listed = (tools if tool.name in assigned else own).get(inner.tool_slug)
            if isinstance(listed, OutsideTool) and listed.is_composio:
                tool, given = listed, inner.arguments
            elif not call.caller.is_admin:
                raise Forbidden(f"No admin has given you the Composio toolkit of {inner.tool_slug}.")
        if tool.permission == Permission.DESTRUCTIVE and not (call.request_id and call.caller.can_confirm):
            raise Forbidden(
                f"{tool.name} needs a person's confirmation, which only a chat or a request can ask for."
            )
        if not tool.is_open_to(call.caller):
            raise Forbidden(f"{tool.name} needs the admin role.")
        if isinstance(tool, Action):
            arguments.for_action(tool, given)
        else:
            arguments.check_against_schema(tool, given)
        return _Resolved(tool, given)

    async def _admit(self, call: Call, resolved: _Resolved) -> Call:
        tool = resolved.tool
        if call.request_id and tool.permission != Permission.READ:
            async with self._db.read() as session:
                earlier = (
                    Call.of(call.workspace_id).filter_by(request_id=call.request_id).where(Call.id < call.id)
                )
                _keep_limits(call, tool, (await session.scalars(earlier)).all())
        description = await self._describe(_actor(call), resolved)
        async with self._calls.changing(call.workspace_id, call.id) as call:
            if call.status == "queued":
                call.permission, call.description, call.status = tool.permission, description, "running"
                if tool.permission == Permission.DESTRUCTIVE:
                    call.status = "awaiting_confirmation"
                    call.expires_at = now() + self._time_to_confirm
        return call

    async def _describe(self, caller: Actor, resolved: _Resolved) -> str:
        """Turnout describes the call itself, since a document may have manipulated the model."""
        tool = resolved.tool
        if isinstance(tool, Action) and tool.target:
            return redact(await tool.target(self._app, caller, arguments.for_action(tool, resolved.given)))
        what = tool.name.replace("_", " ").capitalize() if isinstance(tool, Action) else f"Run {tool.name}"
        details = arguments.in_words(redact_data(resolved.given), each=120)
        return f"{what}: {details}"[:1000] if details else what

    async def _run(self, call: Call, resolved: _Resolved, assigned: Collection[str]) -> object:
        tool, this_try = resolved.tool, uuid4()

        async def take(session: AsyncSession) -> None:
            free = or_(Call.taken_by.is_(None), Call.taken_by == this_try)
            claim = update(Call).filter_by(id=call.id, status="running").where(free).values(taken_by=this_try)
            if await session.scalar(claim.returning(Call.id)) is None:
                raise _Taken

        async def perform() -> object:
            if isinstance(tool, OutsideTool):
                return await self._servers.call(call.workspace_id, tool, resolved.given)
            if isinstance(tool, Action):
                return await tool.run(self._app, _actor(call), arguments.for_action(tool, resolved.given))
            query = checked(Search, **resolved.given).query
            return await self._discovery.search(call.caller, query, assigned=assigned, limit=TOOLS_FOUND)

        if tool.permission == Permission.READ:
            return await perform()
        if not tool.outside:
            # The try's claim on the call commits in the same transaction as the action's write.
            with self._db.with_every_write(take):
                return await perform()
        async with self._db.write() as session:
            await take(session)
        return await perform()

    async def _fail(self, call: Call, error: Exception) -> Call:
        async with self._calls.changing(call.workspace_id, call.id) as call:
            if isinstance(error, _Taken):
                call.end("interrupted", error=f"Another worker began this call. {_UNKNOWN_OUTCOME}")
            elif isinstance(error, Unavailable) and call.taken_by:
                call.end("interrupted", error=f"{redact(str(error))} {_UNKNOWN_OUTCOME}")
            elif isinstance(error, TurnoutError):
                call.end("refused" if isinstance(error, Forbidden) else "failed", error=redact(str(error)))
            else:
                log.error("A tool failed unexpectedly", tool=call.name, call=call.id, exc_info=error)
                said = f"Turnout met an unexpected {type(error).__name__}. The log has more."
                if call.taken_by:
                    call.end("interrupted", error=f"{said} {_UNKNOWN_OUTCOME}")
                else:
                    call.end("failed", error=said)
        return call


def _actor(call: Call) -> Actor:
    account = Account(call.workspace_id, "chat", request_id=call.request_id, agent_id=call.agent_id)
    caller = call.caller
    return Actor(
        caller.workspace_id, caller.role, caller.user, account if call.request_id else None, call.step > 0
    )


def _keep_limits(call: Call, tool: Tool, earlier: Sequence[Call]) -> None:
    writes = [each for each in earlier if each.permission not in (None, Permission.READ)]
    if len(writes) >= MAX_WRITES:
        raise Forbidden(f"A turn may make {MAX_WRITES} changes at most. Tell the person what is left to do.")
    for each in writes:
        if each.asked_for == call.asked_for and each.status in ("declined", "interrupted"):
            raise Forbidden(f"The same call was {each.status} earlier in this turn, and is not made again.")
        if each.status == "expired" and tool.permission == Permission.DESTRUCTIVE:
            raise Forbidden("The person did not answer the last confirmation, so this turn asks for no more.")


def _storable(result: object) -> Any:
    plain = redact_data(to_jsonable_python(result, inf_nan_mode="strings"))
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    if len(text) > MAX_RESULT_CHARS:
        return f"{text[:MAX_RESULT_CHARS]}\n[Cut here: the result has {len(text):,} characters.]"
    return plain
