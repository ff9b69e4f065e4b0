import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import pytest

from cli.standins.model import Calls
from tests.actions.desk import Desk, call, statuses
from tests.commands import variables_of
from tests.deployment import deployed, eventually
from turnout.core.jobs import AGENT_QUEUE
from worker.workers import in_background, work

# `turnout worker`, which itself refuses SQLite.
WORKER = """
import asyncio
from cli.runtime.access import opened
from turnout.core.jobs import AGENT_QUEUE
from turnout.core.settings import Settings
from worker.workers import work

async def main():
    async with opened(Settings(), migrate=False) as (services, temporal):
        await work(temporal, services, AGENT_QUEUE)

asyncio.run(main())
"""


@asynccontextmanager
async def worker_to_kill(settings):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-c", WORKER, cwd=settings.data_dir, env=os.environ | variables_of(settings)
    )
    try:
        yield
    finally:
        process.kill()
        await process.wait()


async def test_a_worker_killed_in_mid_turn_repeats_no_write_and_keeps_its_questions(tmp_path, notes):
    database = f"sqlite:///{tmp_path}/turnout.db"
    async with (
        deployed(tmp_path, database, workers=False, heartbeat_timeout_seconds=8) as deployment,
        deployment.team(tmp_path) as team,
    ):
        desk, services = await Desk.of(team), deployment.services
        await notes.add_to(team, add_note="write")
        notes.may_answer.clear()
        async with worker_to_kill(services.settings):
            asking = await desk.start(call("clear_memory"))
            waiting = await desk.question()
            writes = [
                ("create_agent", {"name": "Once", "description": "Once"}),
                ("notes__add_note", {"text": "milk"}),
            ]
            writing = await desk.start(Calls([*writes, ("list_agents", {})]))
            await eventually(lambda: notes.written)
        notes.may_answer.set()
        await desk.answer(waiting, True)

        async with in_background(work(services.runner, services, AGENT_QUEUE)):
            assert statuses(await team.request(writing)) == ["succeeded", "interrupted", "succeeded"]
            assert statuses(await team.request(asking)) == ["succeeded"]
        assert (notes.written, await desk.agent_names(), len(desk.asked)) == (["milk"], ["Once"], 4)


@pytest.mark.parametrize(("committed", "status"), [(False, "succeeded"), (True, "interrupted")])
async def test_a_write_lost_before_or_after_its_commit_happens_once(any_desk, monkeypatch, committed, status):
    services, caller = any_desk.team.services, any_desk.team.caller
    store = services.memories.store

    async def lost(*arguments):
        if committed:
            await store(*arguments)
        raise asyncio.CancelledError

    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(services.memories, "store", lost)
        await services.executor.run_now(caller, "store_memory", {"text": "I like tea"})
    (left,) = await any_desk.team.items("/api/tool-calls")

    assert (await services.executor.advance(caller.workspace_id, left["id"], ["platform"])).status == status
    assert (await services.memories.stats(caller)).count == 1


async def test_two_tries_at_once_write_once(any_desk):
    services, caller = any_desk.team.services, any_desk.team.caller
    rule = {"intent_keywords": ["tea"], "target_agent_id": any_desk.assistant}
    twice = services.executor.draft(caller, "create_routing_rule", json.dumps(rule))
    async with services.db.write() as session:
        session.add(twice)

    await asyncio.gather(
        *(services.executor.advance(caller.workspace_id, twice.id, ["platform"]) for _ in range(2))
    )

    assert len(await any_desk.team.items("/api/routing/rules")) == 1
