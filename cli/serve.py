"""The commands that run Turnout: all of it in one process, or a part of it in production."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import structlog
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
from turnout.workspaces.guesses import UNGUESSABLE_CHARACTERS
from worker.workers import in_background, work

ADMIN_KEY_FILE = "admin.key"

log = structlog.get_logger(__name__)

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
    folder: DataFolder, given: Settings, listener: socket.socket, admin_key: str | None
) -> AsyncIterator[Services]:
    """With no `admin_key`, the folder's own."""
    given = await with_bubblewrap(given)
    async with folder.servers(given) as settings, opened(settings, migrate=True) as (services, temporal):
        if admin_key:
            await _admit_given_key(services, admin_key)
        else:
            await _admit_own_key(services, folder)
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
    url, chosen = url_of(listener), reveal(given.admin_key)
    async with (
        embedded(folder, given, listener, chosen) as services,
        in_background(services.discovery.prepare()),
    ):
        key = chosen or folder.secret(ADMIN_KEY_FILE)
        # Output that is not a terminal may be logged, so the key is left out of it.
        own = key if screen.console.is_terminal else f"in {folder.path / ADMIN_KEY_FILE}"
        shown = "TURNOUT_ADMIN_KEY" if chosen else own
        works = await services.keys.works(key)
        link = await sign_in_link(services, url, key) if works else url
        with interruption() as stop:
            screen.say(("Turnout is ready.", "bold green"), " Ctrl-C stops it.")
            screen.facts(
                {
                    "Web app": link,
                    "API": f"{url} (described at /openapi.json)",
                    "Temporal UI": services.settings.temporal_ui_url,
                    "Data": folder.path,
                    "Admin key": shown if works else "TURNOUT_ADMIN_KEY, which is revoked",
                    "Next": "turnout setup"
                    + (f" --data-dir {folder.path}" if data_dir or given.database_url else ""),
                }
            )
            await stop.wait()


async def _api(settings: Settings, host: str, port: int) -> None:
    listener = listen(host, port)
    async with opened(settings, migrate=False) as (services, temporal):
        if key := reveal(settings.admin_key):
            await _admit_given_key(services, key)
            if len(key) < UNGUESSABLE_CHARACTERS:
                log.warning(
                    "TURNOUT_ADMIN_KEY is short enough to guess. Make one with `openssl rand -hex 24`."
                )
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


async def _admit(services: Services, key: str) -> bool:
    return await services.keys.set_operator_key(Caller.operator((await services.workspaces.first()).id), key)


async def _admit_given_key(services: Services, key: str) -> None:
    if not await _admit(services, key):
        log.warning(
            "TURNOUT_ADMIN_KEY was revoked, and stays so. Give it a new value, "
            "or make a key with `turnout workspace key NAME --role admin`."
        )


async def _admit_own_key(services: Services, folder: DataFolder) -> None:
    while not await _admit(services, folder.secret(ADMIN_KEY_FILE, "turnout_")):
        log.warning("The data folder's admin key was revoked. A new one takes its place.")
        (folder.path / ADMIN_KEY_FILE).unlink()


def _production_settings() -> Settings:
    settings = load_settings()
    if not (reveal(settings.database_url) or "").startswith("postgres"):
        raise NotConfigured(
            "Set TURNOUT_DATABASE_URL to a PostgreSQL database. SQLite serves one process only: "
            "for that, run `turnout dev`."
        )
    configure_logging(settings.log_level, as_json=True)
    return settings
