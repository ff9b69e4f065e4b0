"""The demo on a real Gitea."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2

from cli.demo import project, script
from cli.demo.gitea_pull_page import GiteaPullPage
from cli.demo.gitea_site import BOT_SCOPES, Account
from cli.demo.gitea_world import GiteaWorld
from cli.demo.world import connect_model
from cli.runtime.gitea import ADMIN, gitea_server
from cli.standins.model import ModelStandIn
from cli.standins.proxy import Proxy
from cli.standins.server import Reply
from cli.terminal import Screen
from turnout.core.errors import Unavailable
from turnout.core.payloads import Step

WEBHOOK_SECONDS = 60

_FIRST_CALLS = {
    Step.READ: ("GET", r".*/issues/\d+"),
    Step.ANALYZE: ("GET", r".*\.git/info/refs"),
    Step.PLAN: ("POST", "/v1/chat/completions"),
    Step.FIX: ("POST", r".*\.git/git-receive-pack"),
    Step.PR: ("POST", r".*/pulls"),
    Step.UPDATE: ("POST", r".*/labels"),
}


@asynccontextmanager
async def on_gitea(folder: Path, fail_at: Step | None) -> AsyncIterator["GiteaScene"]:
    async with (
        gitea_server() as server,
        httpx2.AsyncClient(base_url=server.url, timeout=60, trust_env=False) as http,
    ):
        admin = Account(http, ADMIN, server.admin_token)
        world = GiteaWorld(
            admin, await admin.add_user("turnout-bot", BOT_SCOPES), await admin.add_user("dana")
        )
        await world.add_project()
        with ModelStandIn(script.answer) as model, Proxy(server.url) as proxy:
            if fail_at:
                refusal = Reply(403, {"message": "The demo was told to refuse this."})
                times = 1 if fail_at == Step.READ else None  # a comment reads the issue too
                (model if fail_at == Step.PLAN else proxy).refuse(
                    *_FIRST_CALLS[fail_at], refusal, times=times
                )
            yield GiteaScene(
                world, model, folder, site=server.url, base_url=proxy.url if fail_at else server.url
            )


class GiteaScene:
    what_is_real = "Temporal, Redis, git and Gitea are real."
    markup = "Markdown"

    def __init__(
        self, world: GiteaWorld, model: ModelStandIn, folder: Path, *, site: str, base_url: str
    ) -> None:
        self.model = model
        self.settings: dict[str, object] = {}
        self._world = world
        self._clone = folder / "repository.git"
        self._site = site
        self._base_url = base_url
        self._number = 0

    async def report_bug(self, screen: Screen, api: httpx2.AsyncClient, *, scripted: bool) -> str:
        world = self._world
        await world.add_webhook(await world.connect(api, self._base_url))
        if scripted:
            await connect_model(api, self.model)
        self._number = await world.report_bug(world.developer)
        screen.heading(f"{world.name}#{self._number}: {project.SUMMARY}")
        for _ in range(WEBHOOK_SECONDS * 10):
            for event in (await api.get("/api/events")).json()["items"]:
                if event["status"] != "ignored":
                    screen.say(f"  {world.developer.login} labelled it bug, and Gitea sent a signed webhook.")
                    return str(event["id"])
            await asyncio.sleep(0.1)
        raise Unavailable(f"Gitea's webhook did not arrive within {WEBHOOK_SECONDS} s.")

    def pull_page(self, number: int) -> GiteaPullPage:
        return GiteaPullPage([self._world.developer], self._world.name, number)

    async def read_back(self) -> dict[str, Any]:
        """The repository is a copy, since Gitea's own goes with the server."""
        remote = f"{self._site}/{self._world.name}.git"
        shutil.rmtree(self._clone, ignore_errors=True)
        git = await asyncio.create_subprocess_exec(
            "git", "-c", "http.proxy=", "clone", "--quiet", "--bare", remote, self._clone
        )
        if await git.wait():
            raise Unavailable(f"{remote} could not be cloned.")
        return {"repository": str(self._clone), **await self._world.read_back(self._number)}

    def places(self, facts: dict[str, Any]) -> dict[str, object]:
        person = self._world.developer
        return {
            "Issue": facts["ticket"]["url"],
            "Pull request": next((each["url"] for each in facts["pull_requests"]), None),
            "Gitea sign-in": f"{person.login}, with the password {person.password}",
        }
