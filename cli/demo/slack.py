"""The demo's last part: the triage's thread and a question, in a stand-in Slack reached by Socket Mode."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx2

from cli.demo.world import post
from cli.standins.slack.deliveries import Sockets, events_of, press, socket_mode
from cli.standins.slack.records import BOT_USER, Message
from cli.standins.slack.server import SlackStandIn
from cli.terminal import Screen
from turnout.integrations.slack.markup import as_plain

BUGS, HELP = "C0BUGS", "C0HELP"
QUESTION = "I was charged for my own laptop"
WAIT_SECONDS = 60


class DemoSlack:
    def __init__(self, slack: SlackStandIn, sockets: Sockets) -> None:
        self._slack = slack
        self._sockets = sockets

    async def show(self, screen: Screen) -> None:
        screen.heading("In a stand-in Slack, reached through slack_sdk")
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self._converse(screen)
        except TimeoutError:
            screen.say(f"  No reply came within {WAIT_SECONDS} s.")

    async def _converse(self, screen: Screen) -> None:
        slack, person = self._slack, self._slack.add_user("Ann")
        for message in slack.messages:
            _print(screen, message, "#bugs" if not message.thread_ts else "  ↳")
        asked = slack.add_message(person, f"<@{BOT_USER}> {QUESTION}", HELP)
        screen.say(("  #help  ", "dim"), f"@Turnout {QUESTION}")
        for event in events_of(asked):
            await self._sockets.send(event)
        await _until(lambda: any(each.controls for each in slack.own(HELP, asked.ts)))
        reply = slack.own(HELP, asked.ts)[-1]
        _print(screen, reply, "  ↳")
        right, action = next(each for each in reply.controls.items() if each[0] in ("IT Help", "Billing"))
        screen.say((f"         The sender presses {right}.", "dim"))
        await self._sockets.send(press(person, reply, action))
        await _until(lambda: "Undo" in reply.controls)
        screen.say(("    ↳    ", "dim"), reply.shown.splitlines()[-1])


@asynccontextmanager
async def demo_slack(api: httpx2.AsyncClient) -> AsyncIterator[DemoSlack]:
    """Connects it, and has the repository name a channel."""
    with SlackStandIn() as slack:
        async with socket_mode(slack) as sockets:
            await post(api, "/api/connections", **slack.connection(socket_mode=True))
            for repository in (await api.get("/api/repositories")).json()["items"]:
                await api.patch(f"/api/repositories/{repository['id']}/options", json={"slack_channel": BUGS})
            yield DemoSlack(slack, sockets)


def _print(screen: Screen, message: Message, where: str) -> None:
    buttons = " ".join(f"[{label}]" for label in message.controls)
    for line in filter(None, [*as_plain(message.shown).splitlines(), buttons]):
        screen.say((f"  {where:<7}", "dim"), line)
        where = ""


async def _until(is_so: Callable[[], bool]) -> None:
    while not is_so():
        await asyncio.sleep(0.05)
