import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import uvicorn

from api.app import create_app
from turnout.errors import Conflict
from turnout.jobs import ROUTING_QUEUE
from turnout.services import Services
from worker.temporal import Temporal
from worker.workers import in_background, work


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # the command stops things, in the right order


def listen(host: str, port: int) -> socket.socket:
    """Bound early, so that a taken port is the first thing a user hears of."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise Conflict(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def serving(listener: socket.socket, services: Services, temporal: Temporal) -> AsyncIterator[None]:
    """The API, with the relay and the routing worker beside it so that routing starts eagerly."""
    config = uvicorn.Config(
        create_app(services), log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=5
    )
    server = _Server(config)
    async with in_background(
        work(temporal, services, ROUTING_QUEUE), services.relay.run(), services.trainer.watch()
    ):
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await task
