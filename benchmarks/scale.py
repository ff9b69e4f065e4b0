"""Ten times the usual agents, documents and repositories, against the usual number. Exits 1 on a miss.

Each size gets a new `turnout dev`. The time is the CPU of its process and of the programs that it waited for.
"""

import argparse
import asyncio
import random
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

import httpx2
import psutil

from benchmarks.cluster import machine_load
from benchmarks.dev_stack import dev_stack
from cli.demo import project
from cli.demo.world import World, post, stand_ins

USUAL = {"agents": 20, "documents": 20, "repositories": 4}
TIMES = 10
QUESTIONS = 20

_chance = random.Random(0)
_WORDS = [
    "".join(_chance.choices("bdfgklmnprst", k=1) + _chance.choices("aeioulnr", k=5)) for _ in range(3000)
]


def prose(words: int) -> str:
    return " ".join(_chance.choices(_WORDS, k=words))


class Workspace:
    def __init__(self, api: httpx2.AsyncClient, world: World, times: int) -> None:
        self._api, self._world = api, world
        self._count = {name: number * times for name, number in USUAL.items()}

    async def add_agents(self) -> None:
        for number in range(self._count["agents"]):
            examples = [prose(8) for _ in range(5)]
            await post(self._api, "/api/agents", name=f"A{number}", description=prose(30), examples=examples)

    async def route(self) -> None:
        for _ in range(QUESTIONS):
            asked = await post(self._api, "/api/requests", content=prose(12))
            assert asked["decision"]["route_type"], asked
            while not (await self._api.get(f"/api/requests/{asked['request_id']}")).json()["is_over"]:
                await asyncio.sleep(0.5)

    async def add_documents(self) -> None:
        for number in range(self._count["documents"]):
            await post(self._api, "/api/documents/text", name=f"{number}.txt", content=prose(300))

    async def search_documents(self) -> None:
        for _ in range(QUESTIONS):
            assert (await post(self._api, "/api/documents/search", query=prose(4)))["items"]

    async def add_repositories(self) -> None:
        for number in range(self._count["repositories"]):
            self._world.github.add_repository(f"acme/r{number}", project.FILES)
            await post(self._api, "/api/repositories", full_name=f"acme/r{number}", project_key=f"P{number}")

    async def search_each_repository(self) -> None:
        for number in range(self._count["repositories"]):
            await post(self._api, "/api/code/search", query="total", repository=f"acme/r{number}")


async def measure(folder: Path, times: int) -> dict[str, float]:
    folder.mkdir()
    with stand_ins(folder / "github") as world:
        async with dev_stack(folder, TURNOUT_API_RATE_PER_MINUTE="100000", TURNOUT_POLL_SECONDS="0") as api:
            (process,) = (each for each in psutil.Process().children() if "dev" in each.cmdline())
            await world.connect(api)
            world.model.script = lambda messages: '{"agent_id": 2, "confidence": 0.9}'
            await post(api, "/api/actions/search", query="hello")  # waits for the encoder
            await quiet(process)

            async def cost(work: Callable[[], Awaitable[None]]) -> float:
                before = cpu(process)
                await work()
                await quiet(process)
                return cpu(process) - before

            ours = Workspace(api, world, times)
            names = [name for name in vars(Workspace) if not name.startswith("_")]
            figures = {f"{name.replace('_', ' ')}, CPU s": await cost(getattr(ours, name)) for name in names}
            return figures | {"resident MiB": process.memory_info().rss / 2**20}


def cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:4])


async def quiet(process: psutil.Process) -> None:
    """Until what it does in the background, such as embedding, is over."""
    while True:
        before = cpu(process)
        await asyncio.sleep(1)
        if cpu(process) - before < 0.05:
            return


async def run(folder: Path) -> bool:
    usual, tenfold = await measure(folder / "usual", 1), await measure(folder / "tenfold", TIMES)
    print(f"The usual is {', '.join(f'{number} {name}' for name, number in USUAL.items())}.")
    print(f"{'':<32}{'usual':>8}{f'{TIMES} times':>10}{'ratio':>8}")
    for name, figure in usual.items():
        print(f"{name:<32}{figure:>8.2f}{tenfold[name]:>10.2f}{tenfold[name] / figure:>8.1f}")
    print(f"The target is a ratio of {TIMES} at most. {machine_load()}.")
    return all(tenfold[name] <= TIMES * figure for name, figure in usual.items())


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory(prefix="turnout-scale-") as scratch:
        sys.exit(0 if asyncio.run(run(Path(scratch))) else "A target was missed.")
