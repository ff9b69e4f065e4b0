import asyncio
import json
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import typer
from prompt_toolkit import PromptSession
from prompt_toolkit.output import create_output

from cli.runtime.access import Access, DataDir, WorkspaceName, as_operator, interruption
from cli.terminal import Screen, complain
from turnout.agents.tools.calls import Confirmation
from turnout.chat.service import ChatMessage
from turnout.core.db.paging import Paging
from turnout.core.errors import Conflict, Invalid, TurnoutError
from turnout.core.fields import checked
from turnout.core.jobs import AGENT_QUEUE, ROUTING_QUEUE
from turnout.core.text_files import to_text
from turnout.routing.lessons import NewCorrection
from worker.workers import in_background, work

HELP = "Commands: /agents, /agent NAME (pins it), /auto, /correct NAME (teaches the router), /new, /quit"


def chat(
    message: Annotated[str | None, typer.Argument(help="Answer this one message, and exit.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Pin an agent.")] = None,
    conversation: Annotated[
        UUID | None, typer.Option(metavar="ID", help="Carry on this conversation.")
    ] = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Talk to the workspace's agents. The router picks one for each message."""
    if not asyncio.run(_chat(message, agent, conversation, workspace, data_dir)):
        raise typer.Exit(1)


async def _chat(
    message: str | None,
    agent: str | None,
    conversation: UUID | None,
    workspace: str | None,
    data_dir: Path | None,
) -> bool:
    async with as_operator(data_dir, workspace, servers=True) as access, AsyncExitStack() as stack:
        if not access.is_served:
            workers = work(access.temporal, access.services, ROUTING_QUEUE, AGENT_QUEUE)
            await stack.enter_async_context(in_background(workers, access.services.trainer.watch()))
        talk = _Talk(access, conversation)
        if agent:
            await talk.obey("/agent", agent)
        if message is not None:
            return await talk.send(message)
        await talk.converse()
        return True


class _Talk:
    """Replies go to stdout, and all else to stderr."""

    def __init__(self, access: Access, conversation_id: UUID | None) -> None:
        self._services, self._caller = access.services, access.caller
        self._conversation_id = conversation_id
        self._agent_id: int | None = None
        self._last_request: UUID | None = None
        self._replies, self._notes = Screen(), Screen(stderr=True)

    async def converse(self) -> None:
        self._note(HELP)
        async for line in _messages():
            command, _, argument = line.strip().partition(" ")
            if command == "/quit":
                break
            try:
                if command.startswith("/") and command[1:].isalpha():  # not a path, such as /var/log
                    await self.obey(command, argument.strip())
                elif command:
                    await self.send(line)
            except TurnoutError as error:
                complain(str(error))
        if self._conversation_id:
            self._note(f"To carry on: turnout chat --conversation {self._conversation_id}")

    async def obey(self, command: str, name: str) -> None:
        agents, caller = self._services.agents, self._caller
        if command == "/agents":
            self._notes.table(
                ("Agent", "For"),
                ((each.name, each.description) for each in (await agents.page(caller, Paging())).items),
            )
        elif command == "/agent":
            self._agent_id = (await agents.named(caller, name)).id
        elif command == "/auto":
            self._agent_id = None
        elif command == "/new":
            self._conversation_id = self._last_request = None
        elif command != "/correct":
            raise Invalid(f"There is no command {command}. {HELP}")
        elif self._last_request:
            agent = await agents.named(caller, name)
            correction = NewCorrection(request_id=self._last_request, correct_agent_id=agent.id)
            self._note((await self._services.lessons.correct(caller, correction)).effect)
        else:
            raise Invalid("There is no message to correct yet.")

    async def send(self, content: str) -> bool:
        """Ctrl-C stops the reply."""
        message = checked(
            ChatMessage, content=content, agent_id=self._agent_id, conversation_id=self._conversation_id
        )
        sent = await self._services.chat.send(self._caller, message)
        self._conversation_id, self._last_request = sent.conversation_id, sent.request_id

        async def stop_when(interrupted: asyncio.Event) -> None:
            await interrupted.wait()
            with suppress(Conflict):
                await self._services.requests.cancel(self._caller, sent.request_id)

        with interruption([signal.SIGINT]) as interrupted:
            async with in_background(stop_when(interrupted)):
                return await self._show_reply(sent.request_id)

    async def _show_reply(self, request_id: UUID) -> bool:
        shown, ending = "", dict[str, Any]()
        async for event in self._services.events.follow(self._caller, request_id):
            data = ending = event.data
            if event.kind == "decision":
                how = "by default" if data["fallback"] else f"confidence: {data['confidence']:.2f}"
                self._note(f"Routed to: {data['target'] or 'several agents'} ({how}, tier: {data['tier']})")
            elif event.kind == "step" and data["status"] == "running":
                self._note(f"Step {data['number']}: {data['agent_name']}")
            elif event.kind == "tool_call":
                await self._show_call(data)
            elif event.kind == "token":
                shown += data["text"]
                self._replies.say(data["text"], end="")
            elif event.kind == "retry":
                self._note(f"\n{data['text']}" if shown else data["text"])
            elif event.kind == "reset" and shown:
                shown = ""
                self._note("\nThe reply broke off, and starts again.")
        self._replies.say(ending["text"][len(shown) :] if ending["text"].startswith(shown) else "")
        if ending["error"]:
            complain(ending["error"])
        return not ending["error"]

    async def _show_call(self, call: dict[str, Any]) -> None:
        if call["status"] == "awaiting_confirmation":
            self._note(f"{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}")
            self._notes.say((f"{call['description']}?", "bold yellow"), " Type yes to confirm.")
            # A piped line was written before the question, so it is no answer to it.
            typed = await anext(_messages(), "") if sys.stdin.isatty() else ""
            answer = Confirmation(approve=typed.strip().lower() in ("y", "yes"))
            with suppress(Conflict):  # it expired meanwhile, as the next event says
                await self._services.calls.confirm(self._caller, call["id"], answer)
        elif call["status"] == "running":
            self._note(call["description"])
        elif call["error"]:
            self._note(f"{call['name']}: {call['error']}")

    def _note(self, text: str) -> None:
        self._notes.say((text, "dim"))


async def _messages() -> AsyncIterator[str]:
    """What is typed, until Ctrl-C or Ctrl-D. A paste is one message. From a pipe, each line is one."""
    if not sys.stdin.isatty():
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            yield to_text(line)
        return
    prompt = PromptSession[str]([("bold ansicyan", "> ")], output=create_output(sys.stderr))
    while True:
        try:
            typed = await prompt.prompt_async()
        except (EOFError, KeyboardInterrupt):
            return
        yield typed
