"""Turnout as in production, on loopback: the commands of the compose file, as plain processes."""

import asyncio
import json
import os
import secrets
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from cli.demo import script
from cli.demo.world import World, post, stand_ins
from cli.runtime.ports import LOOPBACK, ReservedPort
from cli.runtime.process import ServerProcess
from cli.runtime.programs import with_bubblewrap
from cli.runtime.servers import RedisServer, Server, TemporalServer
from cli.standins.jira.records import Issue
from cli.standins.model import Calls
from tests.postgres import postgres_server
from turnout.core.settings import load_settings

TURNOUT = Path(sys.executable).with_name("turnout")
UNLIMITED = {f"TURNOUT_{name}_RATE_PER_MINUTE": "100000" for name in ("API", "CHAT", "WEBHOOK")}
DURABLE = {"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on", "shared_buffers": "128MB"}
AGENT_PROJECT = "HELP"


class Node(Server):
    """A process that serves /readyz on the port that it is given. Stopping it is SIGKILL."""

    def __init__(self, folder: Path, command: Sequence[str | Path], variables: Mapping[str, str]) -> None:
        self._reserved = ReservedPort()
        super().__init__(ServerProcess("Turnout", folder, stop_signal=signal.SIGKILL), self._reserved)
        self.folder, self.port = folder, self._reserved.number
        self.url = f"http://{LOOPBACK}:{self.port}"
        self._command = [*command, "--port", str(self.port)]
        self._variables = variables
        self._lives = 0

    async def start(self) -> None:
        if self._lives:
            (self.folder / "turnout.log").rename(self.folder / f"life-{self._lives}.log")
        self._lives += 1
        await self._process.start(self._command, is_ready=self.is_ready, variables=self._variables)

    async def is_ready(self) -> bool:
        try:
            async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=30) as client:
                return (await client.get(f"{self.url}/readyz")).is_success
        except httpx2.TransportError:
            await asyncio.sleep(0.2)
            return False


@dataclass
class Cluster:
    apis: list[Node]
    workers: list[Node]
    servers: dict[str, Server]
    variables: dict[str, str]
    world: World
    api: httpx2.AsyncClient
    jira: dict[str, Any]
    agent_id: int

    def delivery(self, issue: Issue) -> tuple[str, bytes, dict[str, str]]:
        body, headers = self.world.jira.delivery(issue, self.jira["webhook_secret"])
        return self.jira["webhook_url"], body, headers

    def question(self) -> Issue:
        """A ticket that a trigger hands to an agent."""
        text = "Our export has stopped since Monday. Where do I see why? " * 10
        return self.world.jira.add_issue(
            "Where are the logs?", text, project=AGENT_PROJECT, issue_type="Task"
        )

    async def everything(self, path: str, **query: str) -> list[dict[str, Any]]:
        items, params = [], {"limit": "500", **query}
        while True:
            page = (await self.api.get(path, params=params)).raise_for_status().json()
            items += page["items"]
            if not page["next_cursor"]:
                return items
            params["cursor"] = page["next_cursor"]


@asynccontextmanager
async def cluster(
    folder: Path, *, size: int, variables: Mapping[str, str], command: Sequence[str | Path] = (TURNOUT,)
) -> AsyncIterator[Cluster]:
    """`size` API processes and as many workers, and a workspace that is connected to stand-ins."""
    async with AsyncExitStack() as stack:
        postgres = await stack.enter_async_context(postgres_server(**DURABLE))
        temporal = await stack.enter_async_context(TemporalServer(folder / "temporal"))
        redis = await stack.enter_async_context(RedisServer(folder / "redis"))
        world = stack.enter_context(stand_ins(folder / "github"))
        key = secrets.token_urlsafe()
        variables = {
            "TURNOUT_DATABASE_URL": await postgres.new_database(),
            "TURNOUT_REDIS_URL": redis.url,
            "TURNOUT_TEMPORAL_ADDRESS": temporal.address,
            "TURNOUT_ENCRYPTION_KEYS": secrets.token_urlsafe(32),
            "TURNOUT_ADMIN_KEY": key,
            "TURNOUT_ALLOW_PRIVATE_ADDRESSES": "true",
            "TURNOUT_CACHE_DIR": str(folder / "cache"),
            "TURNOUT_POLL_SECONDS": "0",  # polling would make up for a lost webhook, and hide it
            "TURNOUT_BUBBLEWRAP": str((await with_bubblewrap(load_settings())).bubblewrap or ""),
            "HF_HUB_OFFLINE": "1",
            **UNLIMITED,
            **variables,
        }
        migration = await asyncio.create_subprocess_exec(
            TURNOUT, "migrate", cwd=folder, env=variables, stdout=asyncio.subprocess.DEVNULL
        )
        if await migration.wait():
            sys.exit("`turnout migrate` failed.")
        apis, workers = (
            [Node(folder / f"{role}-{n + 1}", [*command, role], variables) for n in range(size)]
            for role in ("api", "worker")
        )
        async with asyncio.TaskGroup() as starts:
            for node in apis + workers:
                starts.create_task(stack.enter_async_context(node))
        api = await stack.enter_async_context(
            httpx2.AsyncClient(base_url=apis[0].url, headers={"X-API-Key": key}, timeout=120, trust_env=False)
        )
        jira, agent_id = await set_up(api, world)
        servers = {"temporal": temporal, "redis": redis, "postgres": postgres}
        yield Cluster(apis, workers, servers, variables, world, api, jira, agent_id)


async def set_up(api: httpx2.AsyncClient, world: World) -> tuple[dict[str, Any], int]:
    jira = await world.connect(api)
    (await api.patch("/api/routing/learning", json={"learning": False})).raise_for_status()
    agent = await post(api, "/api/agents", name="Support", description="Answers customers' questions.")
    subscription = {"connection_id": jira["id"], "project_key": AGENT_PROJECT, "issue_types": ["*"]}
    await post(api, "/api/triggers", agent_id=agent["id"], **subscription)

    def answer(messages: list[dict[str, Any]]) -> str | Calls:
        if "You route a message" in messages[0]["content"]:
            return json.dumps({"agent_id": agent["id"], "confidence": 0.9})
        return script.answer(messages)

    world.model.script = answer
    return jira, agent["id"]


def machine_load() -> str:
    return f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
