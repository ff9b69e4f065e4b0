"""How long a routing decision takes through HTTP and Temporal, beside empty workflows on the same server.

Run with `.venv/bin/python -m benchmarks.decisions`. Exits 1 if a target is missed.
"""

import asyncio
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import timedelta
from pathlib import Path

import httpx2
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

from benchmarks.dev_stack import addresses, dev_stack
from cli.demo.world import post
from cli.runtime.embedded import DataFolder
from cli.standins.model import ModelStandIn
from turnout.core.envelope import ChannelSource, RequestEnvelope
from turnout.core.settings import Settings
from turnout.routing.cache import RoutingCache
from turnout.routing.message_tiers import by_rule
from turnout.services import Services
from worker.temporal import Temporal
from worker.workers import SANDBOX

ROUNDS = 60
RULES = 200
RETRAINED_EXAMPLES = 6000
MOST_MS, MOST_RATIO = 50, 1.5
BASELINE = "empty eager workflow (two empty local activities)"
MESSAGES = {
    "cache": "Hello there",
    "rule": "About keyword 7 again",
    "learned": "Refunds of my invoices and payments",
}

Times = dict[str, list[float]]


@activity.defn
async def nothing() -> None:
    pass


@workflow.defn
class Empty:
    @workflow.run
    async def run(self, activities: int) -> None:
        for _ in range(activities):
            await workflow.execute_local_activity(nothing, start_to_close_timeout=timedelta(seconds=5))


async def timed(times: Times, name: str, work: Callable[[], Awaitable[object]]) -> None:
    start = time.perf_counter()
    await work()
    times[name].append((time.perf_counter() - start) * 1000)


async def decide(api: httpx2.AsyncClient, times: Times, content: str, prefix: str = "") -> None:
    start = time.perf_counter()
    sent = await post(api, "/api/requests", content=content)
    times[prefix + sent["decision"]["tier"]].append((time.perf_counter() - start) * 1000)
    await asyncio.sleep(0.25)  # the agent's answer would compete with the next measurement


async def is_trained(api: httpx2.AsyncClient) -> bool:
    state = (await api.get("/api/routing/learning")).json()
    return bool(state["version"] and not state["edits"])


async def prepare(api: httpx2.AsyncClient, model: ModelStandIn) -> None:
    await post(
        api, "/api/connections", kind="model", model="m", base_url=model.base_url, api_key=model.api_key
    )
    agent = await post(api, "/api/agents", name="Billing", description="Invoices, refunds and payments")
    await post(api, "/api/agents", name="Travel", description="Flights, hotels and trains")
    model.script = lambda messages: json.dumps({"agent_id": agent["id"], "confidence": 0.9})
    for number in range(RULES):
        keywords = [f"keyword {number}", f"term{number}", f"phrase number {number}"]
        await post(api, "/api/routing/rules", intent_keywords=keywords, target_agent_id=agent["id"])
    await post(api, "/api/requests", content=MESSAGES["cache"])
    while not await is_trained(api):
        await asyncio.sleep(0.2)


async def tiers_alone(folder: Path, times: Times) -> None:
    settings = DataFolder(folder).settings(Settings())
    async with aclosing(Services(settings, Temporal(settings))) as services:
        caller = await services.workspaces.operator_of(None)
        catalogue, cache = (
            await services.router.catalogue(caller.workspace_id),
            RoutingCache(services.redis, 24),
        )
        text = "A message of ordinary length that every rule has to be tried on, since none of them fits it"
        envelope = RequestEnvelope(
            source=ChannelSource.API, content=text, user=caller.user, workspace_id=caller.workspace_id
        )

        async def rules() -> None:
            assert by_rule(catalogue, envelope) is None

        async def look_up() -> None:
            assert await cache.get(catalogue, MESSAGES["cache"], "api", counted=True)

        for _ in range(ROUNDS):
            await timed(times, "the cache alone", look_up)
            await timed(times, f"{RULES} rules alone", rules)


async def measure(folder: Path, api: httpx2.AsyncClient) -> Times:
    times: Times = defaultdict(list)
    client = await Client.connect(addresses(folder)["temporal_address"])

    def empty(activities: int) -> Awaitable[None]:
        options = {"id": str(uuid.uuid4()), "task_queue": "baseline", "request_eager_start": True}
        return client.execute_workflow(Empty.run, activities, **options)

    async def one_round(prefix: str) -> None:
        await timed(times, prefix + BASELINE, lambda: empty(2))
        await asyncio.sleep(0.25)
        for content in MESSAGES.values():
            await decide(api, times, content, prefix)

    async with Worker(
        client, task_queue="baseline", workflows=[Empty], activities=[nothing], workflow_runner=SANDBOX
    ):
        for _ in range(ROUNDS):
            await one_round("")
            await timed(times, "eager workflow with no activity", lambda: empty(0))
        await tiers_alone(folder, times)

        words = random.Random(0).sample(list(itertools.product("abcdefghij", repeat=4)), RETRAINED_EXAMPLES)
        rows = [
            f"A flight to {''.join(word)},Travel"
            if word[0] < "f"
            else f"Refund invoice {''.join(word)},Billing"
            for word in words
        ]
        (await api.post("/api/routing/examples", content="\n".join(["text,route", *rows]))).raise_for_status()
        await post(api, "/api/requests", content=MESSAGES["cache"])
        while not await is_trained(api):
            await one_round("while retraining: ")

    await api.patch("/api/routing/learning", json={"learning": False})
    for _ in range(ROUNDS // 3):
        await decide(api, times, f"Something new {uuid.uuid4()}")
    return times


async def main() -> bool:
    with tempfile.TemporaryDirectory() as name, ModelStandIn(lambda messages: "") as model:
        settings = {"TURNOUT_API_RATE_PER_MINUTE": "100000", "TURNOUT_ROUTING_AUDIT_SHARE": "0"}
        async with dev_stack(Path(name), **settings) as api:
            await prepare(api, model)
            times = await measure(Path(name), api)
    median = {name: statistics.median(each) for name, each in times.items()}
    print(f"{'':<70}{'n':>4}{'median':>9}{'p95':>9}{'ratio':>7}")
    for name, each in times.items():
        p95 = sorted(each)[int(0.95 * (len(each) - 1))]
        print(
            f"{name:<70}{len(each):>4}{median[name]:>6.1f} ms{p95:>6.1f} ms"
            f"{median[name] / median[BASELINE]:>7.2f}"
        )
    free = max(median[tier] for tier in MESSAGES)
    alone = median["the cache alone"] < 5 and median[f"{RULES} rules alone"] < 10
    return free <= min(MOST_MS, MOST_RATIO * median[BASELINE]) and alone and median["llm"] < 500


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
