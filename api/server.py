import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, nullcontext

import uvicorn
from fastapi import FastAPI

from api.app import create_app
from api.head_limit import HeadLimit
from api.problems import answer_with_problems
from api.routes import health
from api.timing import Timed
from turnout.core.errors import Conflict
from turnout.core.jobs import ROUTING_QUEUE
from turnout.core.settings import Settings
from turnout.services import Services
from worker.temporal import Temporal
from worker.workers import in_background, work


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # the command stops things, in the right order


def listen(host: str, port: int) -> socket.socket:
    """Binds the port early, so that a port in use is reported before anything else starts."""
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
    async with (
        in_background(
            work(temporal, services, ROUTING_QUEUE), services.relay.run(), services.trainer.watch()
        ),
        in_background(services.channel_relay.run(), services.channel_listeners.run()),
        _answering(listener, create_app(services), services.settings),
    ):
        yield


def monitoring(listener: socket.socket, services: Services) -> AbstractAsyncContextManager[None]:
    """Health and metrics alone, for a worker."""
    app = FastAPI(openapi_url=None)
    app.state.services, app.state.is_worker = services, True
    answer_with_problems(app)
    app.include_router(health.router)
    return _answering(listener, app, services.settings)


@asynccontextmanager
async def _answering(listener: socket.socket, app: FastAPI, settings: Settings) -> AsyncIterator[None]:
    """At the block's end it takes no more calls, and gives those under way time to finish."""
    config = uvicorn.Config(
        Timed(app),
        http=HeadLimit,
        log_config=None,
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=settings.shutdown_seconds,
        forwarded_allow_ips=settings.trusted_proxies,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
