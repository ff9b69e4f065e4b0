"""One API process and one worker on PostgreSQL, under load. Exits 1 if a target is missed."""

import argparse
import asyncio
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

from sqlalchemy import text

from benchmarks.cluster import Cluster, Node, cluster, machine_load
from benchmarks.load.measuring import cpu_seconds, megabytes, percentile, send, spread
from turnout.core.db.database import Database

RATE = 100
DOOR_P99_MS = 100
DOOR_CPU = 1.5  # times that of the bare insert
MEMORY_GROWTH = 1.1
TRIAGES = 8  # as many as one worker runs at once
WARM_UP = 30


class Load:
    def __init__(self, site: Cluster, db: Database, folder: Path, events: int) -> None:
        self._site, self._db, self._folder, self._events = site, db, folder, events
        self._port = site.apis[0].port

    async def door(self) -> bool:
        """Every ticket goes to an agent, and the relay runs meanwhile."""
        site = self._site
        tickets = [site.question() for _ in range(self._events)]
        size, cpu = await self._ask("SELECT pg_database_size(current_database())"), cpu_seconds()
        ours = await send(site, self._port, tickets, RATE)
        at_door = (cpu_seconds() - cpu)["api-1"]
        backlog, began = await self._unfinished(), time.perf_counter()
        await self.drained()
        seconds, cpu = time.perf_counter() - began, cpu_seconds() - cpu
        size = await self._ask("SELECT pg_database_size(current_database())") - size

        variables = site.variables | {"WORKSPACE_ID": str(await self._ask("SELECT id FROM workspaces"))}
        command = [sys.executable, Path(__file__).with_name("bare.py")]
        async with Node(self._folder / "bare", command, variables) as node:
            await send(site, node.port, tickets[:WARM_UP], RATE)
            at_bare = -cpu_seconds()["bare"]
            bare = await send(site, node.port, tickets, RATE)
            at_bare += cpu_seconds()["bare"]

        ratios = [percentile(ours, share) / percentile(bare, share) for share in (0.5, 0.99)]
        each = ", ".join(f"{name} {1000 * used / len(tickets):.1f}" for name, used in cpu.most_common())
        print(f"Webhooks, {len(tickets)} at {RATE} a second (targets: p99 {DOOR_P99_MS} ms, CPU {DOOR_CPU}x)")
        print(f"  Turnout      {spread(ours)}, CPU {1000 * at_door / len(tickets):.1f} ms each")
        print(f"  Bare insert  {spread(bare)}, CPU {1000 * at_bare / len(tickets):.1f} ms each")
        print(f"  Ratio        p50 {ratios[0]:.1f}, p99 {ratios[1]:.1f}, CPU {at_door / at_bare:.2f}")
        print(f"Backlog of {backlog}: {backlog / seconds:.1f} a second, each routed and answered by an agent")
        print(f"  CPU ms for each request: {each}")
        print(f"  Database: {size / len(tickets) / 1000:.1f} kB for each request")
        return percentile(ours, 0.99) <= DOOR_P99_MS and at_door <= DOOR_CPU * at_bare

    async def chat(self) -> bool:
        await self._first_token()
        idle = [await self._first_token() for _ in range(50)]
        await send(self._site, self._port, [self._site.world.report_bug() for _ in range(TRIAGES)], RATE)
        busy = []
        while await self._unfinished():
            busy.append(await self._first_token())
        fixed = len(await self._site.everything("/api/runs", status="succeeded"))
        print("Chat, until the first token")
        print(f"  Idle              {spread(idle)} ({len(idle)} messages)")
        print(f"  Beside {TRIAGES} triages  {spread(busy)} ({len(busy)} messages; {fixed} triages succeeded)")
        print(f"  Ratio             p50 {percentile(busy, 0.5) / percentile(idle, 0.5):.1f}")
        return fixed == TRIAGES

    async def memory(self) -> bool:
        sizes: dict[str, list[float]] = {"api-1": [], "worker-1": []}
        for _ in range(10):
            await send(self._site, self._port, [self._site.question() for _ in range(self._events)], RATE)
            await self.drained()
            for name, seen in sizes.items():
                seen.append(megabytes(name))
        print(
            f"Resident MiB after each of ten runs of {self._events} (target: {MEMORY_GROWTH} times at most)"
        )
        for name, seen in sizes.items():
            print(f"  {name:<9}{' '.join(f'{each:.0f}' for each in seen)}: {seen[-1] / seen[0]:.2f} times")
        return all(seen[-1] / seen[0] <= MEMORY_GROWTH for seen in sizes.values())

    async def warm_up(self) -> None:
        await send(self._site, self._port, [self._site.question() for _ in range(WARM_UP)], RATE)
        await self.drained()

    async def drained(self) -> None:
        async with asyncio.timeout(120 + self._events):
            while await self._unfinished():
                await asyncio.sleep(0.25)
        if failed := await self._ask("SELECT count(*) FROM requests WHERE work_status = 'failed'"):
            sys.exit(f"{failed} requests failed, so the figures would mean nothing.")

    async def _first_token(self) -> float:
        message, began, took = {"content": "Hello", "agent_id": self._site.agent_id}, time.perf_counter(), []
        async with self._site.api.stream("POST", "/api/chat", json=message) as reply:
            async for line in reply.raise_for_status().aiter_lines():
                if line == "event: token":
                    took.append(time.perf_counter() - began)
        return took[0]

    async def _unfinished(self) -> int:
        return await self._ask(
            "SELECT count(*) FROM requests WHERE status = 'pending' OR work_status = 'running'"
        )

    async def _ask(self, query: str) -> int:
        async with self._db.read() as session:
            return await session.scalar(text(query))


async def run(options: argparse.Namespace, folder: Path) -> bool:
    async with (
        cluster(folder, size=1, variables={}) as site,
        aclosing(Database(site.variables["TURNOUT_DATABASE_URL"])) as db,
    ):
        load, met = Load(site, db, folder, options.events), True
        await load.warm_up()
        for part in options.parts:
            before = machine_load()
            met &= await getattr(load, part)()
            print(f"  Before: {before}. After: {machine_load()}.\n", flush=True)
    return met


def main() -> None:
    parts = ["door", "chat", "memory"]
    parser = argparse.ArgumentParser(prog="make load ARGS=", description=__doc__)
    parser.add_argument("--events", type=int, default=1000, help="the usual run; memory takes ten of them")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="turnout-load-") as folder:
        met = asyncio.run(run(options, Path(folder)))
    sys.exit(0 if met else "A target was missed.")


main()
