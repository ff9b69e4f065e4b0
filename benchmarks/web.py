"""How long the web app's pages take with 100,000 decisions, beside 10,000, on SQLite.

Run with `.venv/bin/python -m benchmarks.web`. Exits 1 if an indexed list takes twice as long with more.
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from contextlib import aclosing
from datetime import timedelta
from pathlib import Path
from uuid import UUID

import httpx2
from sqlalchemy import insert

from api.app import create_app
from migrations.schema import upgrade
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.envelope import ChannelSource, RequestEnvelope
from turnout.core.requests import Request
from turnout.core.settings import Settings
from turnout.llm.tables import ModelCall
from turnout.routing.tables import Decision
from turnout.services import Services
from turnout.workspaces.keys import NewKey, generate_key
from worker.temporal import Temporal

SIZES = (10_000, 100_000)
ROUNDS = 15
LISTS = [
    "/routing/decisions",
    "/routing/decisions?cursor=100",
    "/routing/decisions?tier=llm",
    "/routing/decisions?was_corrected=true",
    "/routing/decisions?tier=none",
    "/routing/decisions?agent_id=999",
    "/routing/unrouted",
    "/runs/recipes",
]
SCANS = ["/routing/decisions?max_confidence=0.1", "/routing", "/routing?by=weeks"]  # no index serves these


async def add_decisions(db: Database, workspace_id: UUID, count: int, *, days: int) -> None:
    """A made-up history, in which the model is asked less as time goes on."""
    chance, user, requests, decisions = random.Random(1), Caller.operator(workspace_id).user, [], []
    for number in range(count):
        age, text = 1 - number / count, f"Where is invoice {number}?"
        envelope = RequestEnvelope(
            source=ChannelSource.API, content=text, user=user, workspace_id=workspace_id
        )
        shared = {"workspace_id": workspace_id, "source": "api", "created_at": now() - timedelta(days * age)}
        requests.append(shared | {"id": envelope.id, "user_id": "", "envelope": envelope, "status": "routed"})
        asked = chance.random() < 0.2 + 0.65 * age**2
        tier = "llm" if asked else chance.choice(["learned"] * 4 + ["cache", "cache", "rule"])
        decisions.append(
            shared
            | {"request_id": envelope.id, "round": 1, "envelope_hash": "", "excerpt": text}
            | {"route_type": "agent", "agent_id": 2, "target": "Billing", "intent_category": "GENERAL"}
            | {"confidence": 0.9, "reasoning": "It fits.", "cached": False, "fallback": False}
            | {
                "tier": tier,
                "counted_as": tier,
                "latency_ms": chance.uniform(0.5, 1.5) * (450 if asked else 20),
                "was_corrected": chance.random() < 0.01 + 0.06 * age,
            }
        )
    call = {"workspace_id": workspace_id, "purpose": "routing", "model": "made-up", "cost_usd": 0.001}
    call |= {"input_tokens": 500, "output_tokens": 40}
    calls = [call | {"created_at": each["created_at"]} for each in decisions if each["tier"] == "llm"]
    async with db.write() as session:
        await session.execute(insert(Request), requests)
        await session.execute(insert(Decision), decisions)
        await session.execute(insert(ModelCall), calls)


async def site_with(size: int, folder: Path) -> tuple[Services, httpx2.AsyncClient]:
    settings = Settings(database_url=f"sqlite:///{folder}/{size}.db", encryption_keys=generate_key())
    services = Services(settings, Temporal(settings))
    await upgrade(services.db)
    caller = await services.workspaces.operator_of(None)
    await add_decisions(services.db, caller.workspace_id, size, days=84)
    key = await services.keys.create(caller, NewKey(name="benchmark", role="admin"))
    transport = httpx2.ASGITransport(create_app(services))
    return services, httpx2.AsyncClient(
        transport=transport, base_url="http://app", headers={"X-API-Key": key.key}
    )


async def main(folder: Path) -> bool:
    (few, small), (many, large) = [await site_with(size, folder) for size in SIZES]
    met = True
    print(f"{'Median CPU ms':42}{SIZES[0]:>9,}{SIZES[1]:>9,}    ratio")
    async with aclosing(few), aclosing(many):
        for path in LISTS + SCANS:
            times: dict[httpx2.AsyncClient, list[float]] = {small: [], large: []}
            for client in (small, large) * ROUNDS:
                start = time.process_time()
                (await client.get(path)).raise_for_status()
                times[client].append((time.process_time() - start) * 1000)
            less, more = map(statistics.median, times.values())
            print(f"{path:42}{less:9.1f}{more:9.1f}{more / less:9.2f}")
            met &= path in SCANS or more < 2 * less
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not asyncio.run(main(Path(scratch))))
