"""How soon `turnout dev` acknowledges Slack, while all is well, the model hangs and Temporal is frozen.

The baseline is GET /healthz on the same process, at the same moments. Exits 1 if any acknowledgement
takes over a second, or if any message is not answered exactly once in the end.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.cluster import UNLIMITED, machine_load
from benchmarks.dev_stack import dev_stack
from benchmarks.load.measuring import percentile, spread
from cli.demo.world import connect_model, post
from cli.standins.model import ModelStandIn
from cli.standins.slack.deliveries import events_of, signed, socket_mode
from cli.standins.slack.records import BOT_USER, Json
from cli.standins.slack.server import SlackStandIn

TARGET_SECONDS = 1
DRAIN_SECONDS = 300


@contextmanager
def closed(gate: threading.Event) -> Iterator[None]:
    gate.clear()
    try:
        yield
    finally:
        gate.set()


@contextmanager
def temporal_frozen() -> Iterator[None]:
    (temporal,) = [each for each in psutil.Process().children(recursive=True) if each.name() == "temporal"]
    temporal.suspend()
    try:
        yield
    finally:
        temporal.resume()


async def timed(call: Callable[[], Awaitable[object]], due: float) -> float:
    """From its appointed time, whatever became of the calls before it."""
    await asyncio.sleep(due - time.perf_counter())
    await call()
    return time.perf_counter() - due


async def measure(folder: Path, count: int, rate: float) -> bool:
    (thinking := threading.Event()).set()

    def answer(messages: list[Json]) -> str:
        thinking.wait()
        is_routing = messages[0]["content"].startswith("You route")
        return json.dumps({"agent_id": None, "confidence": 0}) if is_routing else "The answer."

    with SlackStandIn() as slack, ModelStandIn(answer) as model:
        async with dev_stack(folder, **UNLIMITED) as api, socket_mode(slack) as sockets:
            await connect_model(api, model)
            connection = await post(api, "/api/connections", **slack.connection(socket_mode=True))
            await sockets.connected()
            person, asked, slowest = slack.add_user("Ann"), [], 0.0

            async def by_http(event: Json) -> None:
                body, headers = signed(event, slack.signing_secret)
                (await api.post(connection["webhook_url"], content=body, headers=headers)).raise_for_status()

            for name, condition in [
                ("All is well", nullcontext()),
                ("The model hangs", closed(thinking)),
                ("Temporal is frozen", temporal_frozen()),
                ("Catching up", nullcontext()),
            ]:
                calls: dict[str, list[asyncio.Task[float]]] = {
                    "Events API": [],
                    "Socket Mode": [],
                    "/healthz": [],
                }
                with condition:
                    began = time.perf_counter() + 0.1
                    async with asyncio.TaskGroup() as group:
                        for number in range(count):
                            asked.append(
                                slack.add_message(person, f"<@{BOT_USER}> Question {len(asked)}", "C0")
                            )
                            way, send = (
                                ("Socket Mode", sockets.send) if number % 2 else ("Events API", by_http)
                            )
                            due = began + number / rate
                            calls["/healthz"].append(
                                group.create_task(timed(partial(api.get, "/healthz"), due))
                            )
                            for event in events_of(asked[-1]):
                                calls[way].append(group.create_task(timed(partial(send, event), due)))
                print(name)
                seconds = {way: [each.result() for each in tasks] for way, tasks in calls.items()}
                for way, times in seconds.items():
                    ratio = percentile(times, 0.95) / percentile(seconds["/healthz"], 0.95)
                    print(
                        f"  {way:<12} {spread(times)}, most {max(times) * 1000:.0f} ms; "
                        f"p95 {ratio:.1f} times /healthz"
                    )
                slowest = max(slowest, *seconds["Events API"], *seconds["Socket Mode"])

            def answered() -> int:
                return sum(
                    [("The answer." in each.shown) for each in slack.own("C0", one.ts)] == [True]
                    for one in asked
                )

            with suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    while answered() < len(asked):
                        await asyncio.sleep(1)
            print(f"{answered()} of {len(asked)} messages have exactly one reply; {machine_load()}")
            return slowest <= TARGET_SECONDS and answered() == len(asked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--messages", type=int, default=50, help="In each condition. Each comes in two forms."
    )
    parser.add_argument("--rate", type=float, default=5, help="Messages a second.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if asyncio.run(measure(Path(folder), given.messages, given.rate)) else 1)


if __name__ == "__main__":
    main()
