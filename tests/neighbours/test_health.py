import asyncio
import threading
import time
from contextlib import AsyncExitStack, aclosing

import httpx2
import pytest

from activities import shares
from api.server import listen, monitoring
from cli.runtime.ports import LOOPBACK, ReservedPort
from cli.serve import url_of
from turnout.core import threads
from turnout.core.db import database
from turnout.intake import inbox
from turnout.services import Services
from worker.temporal import Temporal


@pytest.mark.parametrize("deployment", ["postgres"], indirect=True)
async def test_a_frozen_database_gives_503_and_nothing_is_lost(team, postgres, monkeypatch):
    issue = team.jira.add_issue("Where are the logs?", issue_type="Story")
    await team.get("/api/agents")
    with monkeypatch.context() as patch, postgres.frozen():
        patch.setattr(database, "PROMPT_SECONDS", 0.3)
        calls = [team.deliver(issue) for _ in range(25)]  # more than the pool has connections
        async with asyncio.timeout(database.STATEMENT_SECONDS / 2):
            replies = await asyncio.gather(*calls, team.api.get("/readyz"), team.api.get("/api/agents"))

    assert {reply.status_code for reply in replies} == {503}
    assert (await team.deliver(issue)).status_code == 200
    assert len(await team.items("/api/events")) == 1


@pytest.mark.parametrize("deployment", ["postgres"], indirect=True)
async def test_a_body_that_is_slow_to_redact_is_not_blamed_on_the_database(team, monkeypatch):
    redact = inbox.redact
    monkeypatch.setattr(database, "PROMPT_SECONDS", 2)
    monkeypatch.setattr(inbox, "redact", lambda text: time.sleep(2.1) or redact(text))
    issue = team.jira.add_issue("A long log", "Nothing happened. " * 1000, issue_type="Story")

    assert (await team.deliver(issue)).status_code == 200


async def test_a_process_with_no_free_thread_is_not_ready(one_team, monkeypatch):
    release, loop = threading.Event(), asyncio.get_running_loop()
    stuck = [loop.run_in_executor(None, release.wait) for _ in range(threads.THREADS)]
    try:
        with monkeypatch.context() as patch:
            patch.setattr(threads, "PATIENCE_SECONDS", 0.1)
            reply = await one_team.api.get("/readyz")
    finally:
        release.set()
        await asyncio.gather(*stuck)

    assert reply.status_code == 503
    assert "threads were busy" in reply.text
    assert (await one_team.api.get("/readyz")).status_code == 200


async def readiness(services):
    """Of a worker."""
    listener = listen(LOOPBACK, 0)
    async with monitoring(listener, services), httpx2.AsyncClient(trust_env=False, timeout=90) as http:
        return await http.get(f"{url_of(listener)}/readyz")


async def test_a_worker_whose_slots_all_hang_is_not_ready(on_sqlite, monkeypatch):
    slots = shares.Slots(1)
    async with AsyncExitStack() as hanging:
        for tenant in range(shares.CEILING):
            await hanging.enter_async_context(slots.take(tenant, None))
        assert (await readiness(on_sqlite.services)).status_code == 200
        monkeypatch.setattr(shares, "STUCK_SECONDS", 0)
        assert "Every slot" in (await readiness(on_sqlite.services)).text

    assert (await readiness(on_sqlite.services)).status_code == 200


async def test_a_worker_without_temporal_is_not_ready(on_sqlite):
    closed = ReservedPort()
    astray = on_sqlite.services.settings.model_copy(
        update={"temporal_address": f"{LOOPBACK}:{closed.number}"}
    )
    async with aclosing(Services(astray, Temporal(astray))) as services:
        reply = await readiness(services)
    closed.release()

    assert reply.status_code == 503
    assert "Temporal" in reply.text
    assert (await readiness(on_sqlite.services)).status_code == 200
