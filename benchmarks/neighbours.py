"""A quiet workspace's first token and ticket decision, alone and beside a bad neighbour. Exits 1 on a miss.

One API process and one worker, on PostgreSQL. Each neighbour is a new workspace with its own stand-ins.
"""

import argparse
import asyncio
import sys
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import httpx2

from benchmarks.cluster import Cluster, cluster, machine_load, set_up
from benchmarks.load.measuring import send
from cli.demo.world import stand_ins
from cli.runtime.access import opened
from cli.standins.server import Reply, Request
from turnout.core.caller import Caller
from turnout.core.settings import Settings
from turnout.operation.workspaces import NewWorkspace
from turnout.workspaces.keys import NewKey

TIMES, PLUS_SECONDS = 2, 1
RATE = 100


async def first_token(site: Cluster) -> float:
    began, took = time.perf_counter(), []
    message = {"content": "Hello", "agent_id": site.agent_id}
    async with site.api.stream("POST", "/api/chat", json=message) as reply:
        async for line in reply.raise_for_status().aiter_lines():
            if line == "event: token":
                took.append(time.perf_counter() - began)
    return took[0]


async def decision(site: Cluster) -> float:
    path, body, headers = site.delivery(site.question())
    began = time.perf_counter()
    receipt = (await site.api.post(path, content=body, headers=headers)).raise_for_status().json()
    while not (await site.api.get(receipt["decision_url"])).json()["decision"]:
        await asyncio.sleep(0.05)
    return time.perf_counter() - began


@contextmanager
def ending() -> Iterator[threading.Event]:
    event = threading.Event()
    try:
        yield event
    finally:
        event.set()


@asynccontextmanager
async def dripping_jira(site: Cluster, count: int) -> AsyncIterator[None]:
    """Its Jira sends a byte every 5 s, for 12 bugs."""

    def drips() -> Iterator[bytes]:
        while not over.wait(5):
            yield b" "

    with ending() as over:
        site.world.jira.interfere("GET", ".*", lambda request, serve: Reply(chunks=drips()))
        await send(site, site.apis[0].port, [site.world.report_bug() for _ in range(12)], RATE)
        await decided(site)
        yield


@asynccontextmanager
async def hanging_model(site: Cluster, count: int) -> AsyncIterator[None]:
    """Its model hangs on 8 bugs and 100 tickets."""

    def hang(request: Request, serve: Callable[[], Reply]) -> Reply:
        over.wait()
        return Reply(400)

    with ending() as over:
        site.world.model.interfere("POST", ".*", hang)
        tickets = [*(site.world.report_bug() for _ in range(8)), *(site.question() for _ in range(100))]
        await send(site, site.apis[0].port, tickets, RATE)
        await decided(site)
        yield


@asynccontextmanager
async def flood(site: Cluster, count: int) -> AsyncIterator[None]:
    """It sends 100 tickets a second, of which every second one needs its model, which takes 1 s."""
    site.world.model.interfere("POST", ".*", lambda request, serve: time.sleep(1) or serve())
    tickets = [
        site.question() if number % 2 else site.world.jira.add_issue(f"Question {number}", project="OTHER")
        for number in range(count)
    ]
    sending = asyncio.create_task(send(site, site.apis[0].port, tickets, RATE))
    await asyncio.sleep(1)
    yield
    await sending
    if not await site.everything("/api/events", status="pending"):
        sys.exit("The flood had drained before the measuring ended. Raise --flood.")


NEIGHBOURS = {each.__name__: each for each in (dripping_jira, hanging_model, flood)}


async def decided(site: Cluster) -> None:
    while await site.everything("/api/events", status="pending"):
        await asyncio.sleep(0.5)


@asynccontextmanager
async def neighbour(site: Cluster, folder: Path) -> AsyncIterator[Cluster]:
    ours: dict[str, Any] = {
        name: site.variables[f"TURNOUT_{name.upper()}"] for name in ("database_url", "encryption_keys")
    }
    async with opened(Settings(**ours), migrate=False) as (services, _):
        workspace = await services.workspaces.create(NewWorkspace(name=folder.name))
        key = await services.keys.create(Caller.operator(workspace.id), NewKey(name="key", role="admin"))
    async with httpx2.AsyncClient(
        base_url=site.apis[0].url, headers={"X-API-Key": key.key}, timeout=120, trust_env=False
    ) as api:
        with stand_ins(folder) as world:
            jira, agent_id = await set_up(api, world)
            yield replace(site, world=world, api=api, jira=jira, agent_id=agent_id)


async def measured(site: Cluster, samples: int) -> dict[str, list[float]]:
    rounds = [(await first_token(site), await decision(site)) for _ in range(samples)]
    return {"first token": [each[0] for each in rounds], "decision": [each[1] for each in rounds]}


def show(beside: str, name: str, seconds: list[float], note: str = "") -> None:
    print(f"{beside:<15}{name:<13}{median(seconds):>8.2f}{max(seconds):>9.2f}{note}", flush=True)


async def run(options: argparse.Namespace, folder: Path) -> bool:
    async with cluster(folder, size=1, variables={}) as site, AsyncExitStack() as neighbours:
        await measured(site, 3)
        alone, met = await measured(site, options.samples), True
        print(f"{'Beside':<15}{'':<13}{'median':>8}{'slowest':>9}  (seconds)")
        for name, seconds in alone.items():
            show("nobody", name, seconds)
        for kind in options.neighbours:
            loud = await neighbours.enter_async_context(neighbour(site, folder / kind))
            # Each stays as it is until the end, so that its recovery is not blamed on the next.
            trouble = NEIGHBOURS[kind](loud, options.flood)
            async with AsyncExitStack() as stack:
                await (stack if kind == "flood" else neighbours).enter_async_context(trouble)
                beside = await measured(site, options.samples)
            for name, seconds in beside.items():
                missed = any(of(seconds) > TIMES * of(alone[name]) + PLUS_SECONDS for of in (median, max))
                met &= not missed
                show(kind, name, seconds, "  missed" if missed else "")
    print(f"Each may be {TIMES} times what it is beside nobody, plus {PLUS_SECONDS} s. {machine_load()}.")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neighbours", nargs="+", choices=NEIGHBOURS, default=list(NEIGHBOURS))
    parser.add_argument("--samples", type=int, default=12)
    parser.add_argument("--flood", type=int, default=600, help="tickets")
    with tempfile.TemporaryDirectory(prefix="turnout-neighbours-") as scratch:
        sys.exit(0 if asyncio.run(run(parser.parse_args(), Path(scratch))) else "A target was missed.")
