"""The notes server on streamable HTTP. It stands apart so that the stdio program imports nothing of ours."""

import asyncio
from contextlib import asynccontextmanager

import uvicorn

from api.server import listen
from cli.runtime.ports import LOOPBACK
from cli.serve import url_of
from tests.actions.notes_server import Notes


@asynccontextmanager
async def notes_over_http():
    notes, listener = Notes(), listen(LOOPBACK, 0)
    server = uvicorn.Server(uvicorn.Config(notes.app(), log_config=None, timeout_graceful_shutdown=1))
    serving = asyncio.create_task(server.serve([listener]))

    async def stop():
        server.should_exit = True
        await serving

    notes.url, notes.stop = f"{url_of(listener)}/mcp", stop
    try:
        yield notes
    finally:
        await stop()
