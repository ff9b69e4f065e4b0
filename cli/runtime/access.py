"""How a command reaches the services: the production database if one is set, else a data folder."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from cli.runtime.embedded import DataFolder
from cli.runtime.programs import with_bubblewrap
from cli.terminal import Screen
from migrations.schema import require_current, upgrade
from turnout.core.caller import Caller
from turnout.core.logs import configure_logging
from turnout.core.settings import Settings, load_settings
from turnout.core.threads import widen_pool
from turnout.services import Services
from worker.temporal import Temporal

Answer = TypeVar("Answer")
DataDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The data folder. Default: TURNOUT_DATA_DIR.")
]
WorkspaceName = Annotated[
    str | None,
    typer.Option("--workspace", envvar="TURNOUT_WORKSPACE", help="Its name or id, if there are several."),
]


@dataclass(frozen=True)
class Access:
    services: Services
    temporal: Temporal
    caller: Caller
    is_served: bool  # whether `turnout dev` or a production worker is running


@asynccontextmanager
async def opened(settings: Settings, *, migrate: bool) -> AsyncIterator[tuple[Services, Temporal]]:
    widen_pool()
    temporal = Temporal(settings)
    async with aclosing(Services(settings, temporal)) as services:
        await (upgrade if migrate else require_current)(services.db)
        yield services, temporal


@asynccontextmanager
async def reach(
    data_dir: Path | None, *, servers: bool = False
) -> AsyncIterator[tuple[Services, Temporal, bool]]:
    """With `servers`, a data folder that nobody serves gets a Temporal and a Redis for the block."""
    given = load_settings()
    configure_logging("error")
    async with AsyncExitStack() as stack:
        if given.database_url and data_dir is None:
            yield *await stack.enter_async_context(opened(given, migrate=False)), True
            return
        folder = DataFolder(data_dir or given.data_dir)
        if servers:
            given = await with_bubblewrap(given)
            await _wait_for_turn(folder)
        if (is_served := folder.is_served) or not servers:
            settings = folder.settings(given)
        else:
            settings = await stack.enter_async_context(folder.servers(given))
        yield *await stack.enter_async_context(opened(settings, migrate=not is_served)), is_served


@asynccontextmanager
async def as_operator(
    data_dir: Path | None, workspace: str | None, *, servers: bool = False
) -> AsyncIterator[Access]:
    async with reach(data_dir, servers=servers) as (services, temporal, is_served):
        yield Access(services, temporal, await services.workspaces.operator_of(workspace), is_served)


def ask(
    question: Callable[[Access], Awaitable[Answer]], workspace: str | None, data_dir: Path | None
) -> Answer:
    """For a command that makes one call, and needs only the database."""

    async def answer() -> Answer:
        async with as_operator(data_dir, workspace) as access:
            return await question(access)

    return asyncio.run(answer())


@contextmanager
def interruption(signals: Sequence[int] = (signal.SIGINT, signal.SIGTERM)) -> Iterator[asyncio.Event]:
    """Set by Ctrl-C or SIGTERM. A second signal has its usual effect."""
    event, loop = asyncio.Event(), asyncio.get_running_loop()

    def stop_listening() -> None:
        for each in signals:
            loop.remove_signal_handler(each)

    def heard() -> None:
        event.set()
        stop_listening()

    for each in signals:
        loop.add_signal_handler(each, heard)
    try:
        yield event
    finally:
        stop_listening()


async def _wait_for_turn(folder: DataFolder) -> None:
    announced = False
    while folder.is_busy and not folder.is_served:
        if not announced:
            Screen(stderr=True).say(f"Waiting for another turnout command in {folder.path}...")
            announced = True
        await asyncio.sleep(0.2)
