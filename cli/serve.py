"""The commands that run Turnout: all of it in one process, or a part of it in production."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from api.server import listen, monitoring, serving
from cli.runtime.access import DataDir, interruption, opened
from cli.runtime.embedded import DataFolder
from cli.runtime.ports import LOOPBACK
from cli.runtime.programs import with_bubblewrap
from cli.terminal import Screen
from migrations.schema import upgrade
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.errors import NotConfigured
from turnout.core.fields import reveal
from turnout.core.jobs import WORKER_QUEUES
from turnout.core.logs import configure_logging
from turnout.core.settings import Settings, load_settings
from turnout.services import Services
from worker.workers import in_background, work

Port = Annotated[int, typer.Option(min=0, max=65535, help="The API's port.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]


def dev(port: Port = 8000, data_dir: DataDir = None) -> None:
    """Run the API, the workers, Temporal, Redis and SQLite on this machine, until Ctrl-C."""
    asyncio.run(_dev(load_settings(), port, data_dir))


def api(port: Port = 8000, host: Host = LOOPBACK) -> None:
    """Run the API in production. Any number can run at once."""
    asyncio.run(_api(_production_settings(), host, port))


def worker(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve health and metrics on this port.")
    ] = None,
    host: Host = LOOPBACK,
) -> None:
    """Run agents and triages in production. Any number can run at once."""
    asyncio.run(_worker(_production_settings(), host, port))


def migrate() -> None:
    """Bring the production database's schema up to date."""
    changed = asyncio.run(_migrate(_production_settings()))
    Screen().say("Migrated the database." if changed else "The database is up to date already.")


@asynccontextmanager
async def embedded(
    folder: DataFolder, given: Settings, listener: socket.socket, admin_key: str
) -> AsyncIterator[Services]:
    given = await with_bubblewrap(given)
    async with folder.servers(given) as settings, opened(settings, migrate=True) as (services, temporal):
        await _admit_operator(services, admin_key)
        await temporal.client()
        async with in_background(work(temporal, services, *WORKER_QUEUES)):
            with folder.shared(settings):
                async with serving(listener, services, temporal):
                    yield services


def url_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


async def sign_in_link(services: Services, url: str, admin_key: str) -> str:
    path = await services.authenticator.sessions.link((await services.workspaces.first()).id, admin_key)
    return f"{url}{path} (signs in once)"


async def _dev(given: Settings, port: int, data_dir: Path | None) -> None:
    configure_logging(given.log_level)
    listener, folder, screen = listen(LOOPBACK, port), DataFolder(data_dir or given.data_dir), Screen()
    url, key_file = url_of(listener), folder.path / "admin.key"
    key = reveal(given.admin_key) or folder.secret(key_file.name, "turnout_")
    # Output that is not a terminal is somebody's log.
    shown = (
        "TURNOUT_ADMIN_KEY" if given.admin_key else key if screen.console.is_terminal else f"in {key_file}"
    )
    async with (
        embedded(folder, given, listener, key) as services,
        in_background(services.discovery.prepare()),
    ):
        link = await sign_in_link(services, url, key)
        with interruption() as stop:
            screen.say(("Turnout is ready.", "bold green"), " Ctrl-C stops it.")
            screen.facts(
                {
                    "Web app": link,
                    "API": f"{url} (described at /openapi.json)",
                    "Temporal UI": services.settings.temporal_ui_url,
                    "Data": folder.path,
                    "Admin key": shown,
                    "Next": "turnout setup"
                    + (f" --data-dir {folder.path}" if data_dir or given.database_url else ""),
                }
            )
            await stop.wait()


async def _api(settings: Settings, host: str, port: int) -> None:
    listener = listen(host, port)
    async with opened(settings, migrate=False) as (services, temporal):
        if key := reveal(settings.admin_key):
            await _admit_operator(services, key)
        gc.freeze()  # or each full collection walks all that was imported, while callers wait
        async with serving(listener, services, temporal), in_background(services.discovery.prepare()):
            with interruption() as stop:
                Screen().say(f"Serving on http://{host}:{listener.getsockname()[1]}")
                await stop.wait()


async def _worker(settings: Settings, host: str, port: int | None) -> None:
    async with (
        opened(settings, migrate=False) as (services, temporal),
        nullcontext() if port is None else monitoring(listen(host, port), services),
        in_background(work(temporal, services, *WORKER_QUEUES), services.discovery.prepare()),
    ):
        with interruption() as stop:
            await stop.wait()


async def _migrate(settings: Settings) -> bool:
    async with aclosing(Database(reveal(settings.database_url) or "")) as db:
        return await upgrade(db)


async def _admit_operator(services: Services, key: str) -> None:
    await services.keys.set_operator_key(Caller.operator((await services.workspaces.first()).id), key)


def _production_settings() -> Settings:
    settings = load_settings()
    if not (reveal(settings.database_url) or "").startswith("postgres"):
        raise NotConfigured(
            "Set TURNOUT_DATABASE_URL to a PostgreSQL database. SQLite serves one process only: "
            "for that, run `turnout dev`."
        )
    configure_logging(settings.log_level, as_json=True)
    return settings
