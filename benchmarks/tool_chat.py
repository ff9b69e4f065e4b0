"""Does the configured model call tools in a chat? Judged by what is stored, not by what it says."""

import asyncio
import sys
import tempfile
from pathlib import Path

from cli.runtime.access import as_operator
from turnout.chat.service import ChatMessage
from turnout.core.db.paging import Paging
from turnout.core.errors import TurnoutError
from turnout.core.jobs import AGENT_QUEUE, ROUTING_QUEUE
from worker.workers import in_background, work

ASK = "Create an agent named Lighthouse, which answers questions about shipping lanes."


async def main(folder: Path) -> None:
    async with as_operator(folder, None, servers=True) as access:
        services, caller = access.services, access.caller
        print(await services.health.models(caller.workspace_id))
        async with in_background(work(access.temporal, services, ROUTING_QUEUE, AGENT_QUEUE)):
            sent = await services.chat.send(caller, ChatMessage(content=ASK))
            *_, done = [event.data async for event in services.events.until_question(caller, sent.request_id)]
        names = [agent.name for agent in (await services.agents.page(caller, Paging())).items]
    print(f"Asked: {ASK}\nReply: {done['error'] or done['text']}")
    if "Lighthouse" not in names:
        raise TurnoutError("The chat failed: no such agent was made.")
    print("The agent was made.\n")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="turnout-chat-") as scratch:
            asyncio.run(main(Path(scratch)))
    except TurnoutError as error:
        sys.exit(str(error))
