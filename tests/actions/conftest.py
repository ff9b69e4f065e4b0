import asyncio

import pytest
import uvicorn

from api.server import listen
from cli.runtime.ports import LOOPBACK
from cli.serve import url_of
from tests.actions.desk import Desk
from tests.actions.notes_server import Notes


@pytest.fixture
async def desk(one_team):
    return await Desk.of(one_team)


@pytest.fixture
async def any_desk(team):
    """On each database."""
    return await Desk.of(team)


@pytest.fixture
async def member(desk):
    async with desk.team.deployment.client(await desk.team.member()) as api:
        yield api


@pytest.fixture
async def notes():
    """An MCP server on streamable HTTP."""
    notes, listener = Notes(), listen(LOOPBACK, 0)
    server = uvicorn.Server(uvicorn.Config(notes.app(), log_config=None, timeout_graceful_shutdown=1))
    serving = asyncio.create_task(server.serve([listener]))

    async def stop():
        server.should_exit = True
        await serving

    notes.url, notes.stop = f"{url_of(listener)}/mcp", stop
    yield notes
    await stop()
