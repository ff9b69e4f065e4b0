"""An agent's turn: ask the model, run the tools that it calls, and ask again, until it answers."""

import json
import re
import secrets
from collections.abc import Sequence

from sqlalchemy import select

from turnout.agents import prompt
from turnout.agents.history import history_of
from turnout.agents.outcomes import NO_ANSWER
from turnout.agents.tables import Agent, Thought
from turnout.agents.tools.discovery import SEARCH_TOOLS, Discovery, is_greeting
from turnout.agents.tools.executor import Executor
from turnout.agents.tools.tables import OPEN, Call
from turnout.agents.tools.tool import Tool
from turnout.agents.work import Work
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import NotFound, OverBudget
from turnout.core.jobs import RequestJob
from turnout.core.payloads import Asked
from turnout.core.redaction import redact
from turnout.core.requests import Request
from turnout.core.settings import Settings
from turnout.llm import text_calls
from turnout.llm.ledger import Account
from turnout.llm.messages import WRITTEN, Message, ToolCall
from turnout.llm.models import Models

MAX_TOOLS = 15
MAX_REPLIES = 16
MAX_CALLS_IN_REPLY = 20
CUT_OFF = "\n\n[The reply was cut off at its length limit.]"
_FROM_CONTEXT = 5


class Turns:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        models: Models,
        work: Work,
        discovery: Discovery,
        executor: Executor,
    ) -> None:
        self._room = settings.max_prompt_chars
        self._db = db
        self._models = models
        self._work = work
        self._discovery = discovery
        self._executor = executor

    async def answer(self, job: RequestJob, agent_id: int, *, again: bool) -> list[Asked]:
        reply = await self.think(job, agent_id, again=again)
        if isinstance(reply, list):
            return reply
        await self._work.end(job.workspace_id, job.request_id, "succeeded", result=reply)
        return []

    async def think(
        self,
        job: RequestJob,
        agent_id: int,
        *,
        step: int = 0,
        task: str | None = None,
        streamed: bool = True,
        again: bool = False,
    ) -> str | list[Asked]:
        """One model call: the answer, or the tools to run first. A recipe's `step` has its own `task`."""
        place = {"request_id": job.request_id, "step": step}
        async with self._db.read() as session:
            request = await self._work.request(session, job)
            agent = await Agent.find(session, job.workspace_id, agent_id)
            history = [] if step else await history_of(session, request)
            thoughts = (
                await session.scalars(select(Thought).filter_by(**place).order_by(Thought.number))
            ).all()
            calls = (await session.scalars(select(Call).filter_by(**place).order_by(Call.id))).all()
        # An earlier try got them from the model.
        if waiting := [call for call in calls if call.status in OPEN]:
            return _asked(waiting)

        caller, content = _sender(request), task or request.envelope.content
        may_act = not request.envelope.without_tools
        if not may_act:
            tools = []
        elif thoughts:
            tools = await self._tools_after(caller, thoughts[-1], calls)
        else:
            tools = await self._first_tools(caller, agent, content, history)
        last = len(thoughts) + 1 == MAX_REPLIES
        system = prompt.system_prompt(agent.persona, history, tools, last=last)
        messages = prompt.messages(system, history, content, thoughts, calls, self._room)
        before = "".join(each.text for each in thoughts) if streamed else ""
        speaker = self._work.speaker(job, before, again=again) if streamed else self._work.silent(job)

        account = Account(job.workspace_id, "chat", request_id=job.request_id, agent_id=agent_id)
        reply = await self._models.complete(
            account, messages, tools=[tool.spec for tool in tools], model=agent.model, listener=speaker
        )
        text, wanted = reply.text, reply.tool_calls[:MAX_CALLS_IN_REPLY] if may_act and not last else []
        if last and not text.strip():
            raise OverBudget(f"The agent was still calling tools after {MAX_REPLIES} model calls.")
        if not (wanted or text.strip()):
            text = NO_ANSWER
        if reply.truncated and not wanted:
            text += CUT_OFF
        if wanted and text and not text.endswith("\n\n"):
            text += "\n\n"
        await speaker.show(text)
        if not wanted:
            return before + text

        thought = Thought(
            workspace_id=job.workspace_id,
            **place,
            number=len(thoughts) + 1,
            text=redact(text),
            in_text=reply.extra_content == WRITTEN,
            reasoning=reply.extra_content,
            offered=[each.name for each in tools],
        )
        position = len(before + thought.text) if streamed else 0
        return await self._store(job, caller, agent_id, thought, wanted, position)

    async def call_tool(self, job: RequestJob, call_id: int) -> float | None:
        """None once the call has ended; else how many seconds it may still wait for its confirmation."""
        async with self._db.read() as session:
            call = await Call.find(session, job.workspace_id, call_id)
            assigned = await session.scalar(select(Agent.tools).filter_by(id=call.agent_id))
        if call.request_id != job.request_id:  # after a restore from a backup, its id is handed out again
            raise NotFound(f"This workflow's tool call is no longer in the database: {call_id} is another's.")
        call = await self._executor.advance(job.workspace_id, call_id, assigned or ())
        if call.status not in OPEN:
            return None
        return max(((call.expires_at or now()) - now()).total_seconds(), 0.1)

    async def _first_tools(
        self, caller: Caller, agent: Agent, content: str, history: Sequence[Message]
    ) -> list[Tool]:
        if not agent.tools or is_greeting(content):
            return []
        ranked = [tool for tool, _ in await self._discovery.rank(caller, content, assigned=agent.tools)]
        if len(ranked) <= MAX_TOOLS:
            return ranked
        chosen = ranked[: MAX_TOOLS - 1]
        if exchange := [each.content for each in history if each.role != "system"][-2:]:
            # Tools are ranked by the earlier messages too, since "Yes, do that" names none.
            context = "\n".join([exchange[0][:250], exchange[-1][-250:]])
            related = await self._discovery.rank(caller, context, assigned=agent.tools)
            chosen[-_FROM_CONTEXT:-_FROM_CONTEXT] = [tool for tool, _ in related[:_FROM_CONTEXT]]
        return [*list({tool.name: tool for tool in chosen}.values())[: MAX_TOOLS - 1], SEARCH_TOOLS]

    async def _tools_after(self, caller: Caller, thought: Thought, calls: Sequence[Call]) -> list[Tool]:
        """The last step's tools, with the least likely replaced by any that a search has just found."""
        searches = [
            each for each in calls if (each.thought, each.name) == (thought.number, SEARCH_TOOLS.name)
        ]
        names = [match["name"] for search in searches for match in search.result or ()] + thought.offered
        known = {tool.name: tool for tool in await self._discovery.tools(caller.workspace_id)}
        tools = [known[name] for name in dict.fromkeys(names) if name in known]
        return [*tools[: MAX_TOOLS - 1], SEARCH_TOOLS] if SEARCH_TOOLS.name in names else tools[:MAX_TOOLS]

    async def _store(
        self,
        job: RequestJob,
        caller: Caller,
        agent_id: int,
        thought: Thought,
        wanted: Sequence[ToolCall],
        position: int,
    ) -> list[Asked]:
        calls = [self._executor.draft(caller, each.name, each.arguments) for each in wanted]
        for call in calls:
            call.request_id, call.workflow_id, call.agent_id = (
                job.request_id,
                job.workflow_id("work"),
                agent_id,
            )
            call.step, call.thought, call.position = thought.step, thought.number, position
        # What goes back to the model is redacted, and well formed, or its server would refuse it.
        thought.calls = [
            ToolCall(
                id=asked.id or f"call_{secrets.token_hex(6)}",
                name=re.sub(r"[^A-Za-z0-9_-]", "_", call.name) or text_calls.UNREADABLE,
                arguments=json.dumps(call.arguments, ensure_ascii=False),
                extra_content=asked.extra_content,
            )
            for asked, call in zip(wanted, calls, strict=True)
        ]
        async with self._db.write() as session:
            await Request.find(session, job.workspace_id, job.request_id, lock=True)
            await self._work.request(session, job)  # it may have been cancelled meanwhile
            session.add_all([thought, *calls])
        return _asked(calls)


def _sender(request: Request) -> Caller:
    return Caller(request.workspace_id, request.role, request.envelope.user)


def _asked(calls: Sequence[Call]) -> list[Asked]:
    return [Asked(id=call.id, name=call.name) for call in calls]
