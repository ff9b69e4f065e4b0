"""How long the largest accepted bodies hold the event loop. Exits 1 on a miss.

All of Turnout runs in this process, on PostgreSQL. A hold is the time between two turns of a ticking task, or
the CPU that the process used meanwhile if that is less, so that a busy machine adds little to it.
"""

import asyncio
import gc
import itertools
import json
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from sqlalchemy import select

from benchmarks.cluster import machine_load
from tests.deployment import Team, deployed, eventually
from tests.postgres import postgres_server
from turnout.core.logs import configure_logging
from turnout.core.requests import Request
from turnout.knowledge.writing import MAX_WRITTEN_CHARS

HOLD_MS = 100
SIZE = 2_000_000
TEXTS = {
    "prose": "Our export has stopped since Monday. Where do I see why? ",
    "secrets": "token=a1 ",
    "near misses": "pass key = @ -- </ cookie bearer authorization sk- eyj ",
    "one secret": "a1",
    "accents": "žluťoučký 🐎 ",
}
UNFINISHED = (Request.status == "pending") | (Request.work_status == "running")
NUMBERS = itertools.count(1)

Send = Callable[[], Awaitable[object]]


def filled(name: str, size: int = SIZE) -> str:
    unit = TEXTS[name]
    return ("password=" if name == "one secret" else "") + unit * (size // len(unit.encode()))


async def longest_hold(work: Send) -> float:
    task, longest = asyncio.ensure_future(work()), 0.0
    while not task.done():
        wall, cpu = time.perf_counter(), time.process_time()
        await asyncio.sleep(0.001)
        longest = max(longest, min(time.perf_counter() - wall, time.process_time() - cpu))
    task.result()
    return 1000 * longest


def cases(team: Team) -> dict[str, Send]:
    def posting(path: str, body: object, **headers: str) -> Send:
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()

        async def send() -> None:
            reply = await team.api.post(
                path, content=content, headers={"Content-Type": "application/json"} | headers
            )
            reply.raise_for_status()
            await eventually(is_idle)

        return send

    async def is_idle() -> bool:
        async with team.services.db.read() as session:
            return not await session.scalar(select(Request.number).where(UNFINISHED).limit(1))

    def ticket(**fields: object) -> Send:
        number = next(NUMBERS)
        issue = {"id": number, "key": f"HELP-{number}", "fields": {"summary": "Help", **fields}}
        return posting(team.webhook, issue, Authorization=f"Bearer {team.connection['webhook_secret']}")

    def conversation(messages: list[dict[str, str]]) -> Send:
        body = {"model": "auto", "messages": [*messages, {"role": "user", "content": "Hello"}]}
        return posting("/v1/chat/completions", body)

    words = [{"type": "text", "text": "token=a1 "}] * 24_000
    return {
        "An ordinary ticket, as the baseline": ticket(description=filled("prose", 1500)),
        **{f"A ticket of {name}": ticket(description=filled(name)) for name in TEXTS},
        "A ticket of 49,000 fields": ticket(**{f"field_{number}": "key=1" for number in range(49_000)}),
        "A ticket of nested lists": ticket(extra=[json.loads("[" * 19 + "]" * 19)] * 2600),
        "A ticket of rich text": ticket(description={"type": "doc", "content": words}),
        "A message of secrets": posting("/api/requests", {"content": filled("secrets", 32_000)}),
        "/v1, long instructions": conversation(
            [{"role": "system", "content": filled("secrets", 190_000)}] * 10
        ),
        "/v1, 9,999 messages": conversation([{"role": "user", "content": "token=a1"}] * 9_999),
        **{
            f"A document of {name}": posting(
                "/api/documents/text", {"name": name, "content": filled(name, MAX_WRITTEN_CHARS)}
            )
            for name in ("prose", "secrets")
        },
    }


async def run(folder: Path) -> bool:
    async with (
        postgres_server() as postgres,
        deployed(folder, await postgres.new_database()) as deployment,
        deployment.team(folder) as team,
    ):
        await team.post("/api/agents", name="Support", description="Answers customers' questions.")
        team.model.script = lambda messages: '{"agent_id": 2, "confidence": 0.9}'
        await team.chat("Hello")  # loads the libraries
        await team.services.embeddings.encoder()
        holds, pages, bodies = {}, [], cases(team)
        gc.freeze()  # as `turnout api` does

        async def list_events() -> None:
            async with team.api.stream("GET", "/api/events", params={"limit": 1000}) as reply:
                pages.append(sum([len(chunk) async for chunk in reply.raise_for_status().aiter_bytes()]))

        for name, send in (bodies | {"The list of them": list_events}).items():
            cpu = time.process_time()
            holds[name] = await longest_hold(send)
            print(
                f"{name:<38}{holds[name]:>5.0f} ms held, of {time.process_time() - cpu:.1f} s of CPU",
                flush=True,
            )
    print(f"The target is {HOLD_MS} ms. The list's first page has {pages[0] / 1e6:.1f} MB. {machine_load()}.")
    return max(holds.values()) <= HOLD_MS


if __name__ == "__main__":
    configure_logging("error")
    with tempfile.TemporaryDirectory(prefix="turnout-bodies-") as scratch:
        sys.exit(0 if asyncio.run(run(Path(scratch))) else "The target was missed.")
