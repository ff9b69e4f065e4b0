"""The demo on stand-ins for Jira, GitHub and Composio."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2

from cli.demo import project
from cli.demo.github_pull_page import GitHubPullPage
from cli.demo.world import World, post, stand_ins, subscribe_triage
from cli.standins.composio import ComposioStandIn
from cli.terminal import Screen
from turnout.core.payloads import Step


@asynccontextmanager
async def on_jira(folder: Path, fail_at: Step | None) -> AsyncIterator["JiraScene"]:
    with stand_ins(folder / "github") as world, ComposioStandIn() as composio:
        yield JiraScene(world, composio, fail_at)


class JiraScene:
    what_is_real = "Temporal, Redis and git are real. Jira, GitHub and Composio are local stand-ins."
    markup = "Jira's markup"

    def __init__(self, world: World, composio: ComposioStandIn, fail_at: Step | None) -> None:
        self.model = world.model
        self.settings: dict[str, object] = {"composio_base_url": composio.url}
        self._world = world
        self._composio = composio
        self._fail_at = fail_at
        self._issue = world.report_bug()

    async def report_bug(self, screen: Screen, api: httpx2.AsyncClient, *, scripted: bool) -> str:
        world, composio, issue = self._world, self._composio, self._issue
        jira = await world.connect(api, scripted=scripted, merged_status="Done")
        relay = await post(
            api, "/api/connections", kind="composio", api_key=composio.api_key, user_id=composio.user_id
        )
        trigger = await subscribe_triage(api, relay["id"])
        for connection in (jira, relay):
            await post(api, f"/api/connections/{connection['id']}/webhook")
        world.send_reviews()
        if self._fail_at:
            world.refuse(self._fail_at)

        screen.heading(f"{issue.key}: {issue.summary}")
        (receipt,) = await asyncio.to_thread(world.jira.announce, issue)
        screen.say(f"  Jira sent a signed webhook, and got {receipt.status_code}.")
        body, headers = composio.delivery(
            trigger["trigger_id"],
            issue_id=issue.id,
            issue_key=issue.key,
            summary=issue.summary,
            description=issue.description,
        )
        if (await api.post("/api/composio/webhook", content=body, headers=headers)).json()["duplicate"]:
            screen.say("  Composio announced the same ticket, which Turnout dropped as a duplicate.")
        return str(receipt.json()["request_id"])

    def pull_page(self, number: int) -> GitHubPullPage:
        return GitHubPullPage(self._world.github, project.NAME, number)

    async def read_back(self) -> dict[str, Any]:
        return self._world.read_back(self._issue)

    def places(self, facts: dict[str, Any]) -> dict[str, object]:
        return {"Git remote": facts["repository"]}
