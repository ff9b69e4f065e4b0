"""A throwaway PostgreSQL server for tests."""

import asyncio
import shutil
import signal
import subprocess
import uuid
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import asyncpg
import psutil

from cli.runtime.ports import LOOPBACK, ReservedPort
from cli.runtime.process import ServerProcess
from cli.runtime.programs import UNPRIVILEGED_USER, install_for_unprivileged_user
from cli.runtime.servers import Server

SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "max_connections": 200,
    "shared_buffers": "32MB",
    "dynamic_shared_memory_type": "mmap",  # in the data folder, so that a killed server leaves none behind
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "jit": "off",
}


@asynccontextmanager
async def postgres_server(**settings):
    with TemporaryDirectory(prefix="turnout-postgres-") as folder:
        if UNPRIVILEGED_USER:
            shutil.chown(folder, UNPRIVILEGED_USER)
        async with PostgresServer(Path(folder), await find_programs(), settings) as server:
            yield server


class PostgresServer(Server):
    def __init__(self, folder, programs, settings):
        self._port = ReservedPort()
        process = ServerProcess("PostgreSQL", folder, stop_signal=signal.SIGQUIT, user=UNPRIVILEGED_USER)
        super().__init__(process, self._port)
        self._data = folder / "data"
        self._programs = programs
        self._settings = {**SETTINGS, **settings, "port": self._port.number}

    async def start(self):
        if not self._data.exists():
            options = ["--username=turnout", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
            created = await run(self._programs / "initdb", *options, self._data)
            assert created.returncode == 0, created.stderr
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [self._programs / "postgres", "-D", self._data, *settings]
        await self._process.start(command, is_ready=self._is_ready)

    async def new_database(self) -> str:
        name = f"test_{uuid.uuid4().hex}"
        await self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    @contextmanager
    def frozen(self):
        """It keeps its connections open, and answers none of them."""
        server = psutil.Process(int((self._data / "postmaster.pid").read_text().split()[0]))
        server.suspend()
        backends = server.children()
        try:
            for backend in backends:
                with suppress(psutil.NoSuchProcess):
                    backend.suspend()
            yield
        finally:
            for process in (*backends, server):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    async def _is_ready(self):
        try:
            await self._execute("SELECT 1")
        except (OSError, asyncpg.CannotConnectNowError):
            return False
        return True

    async def _execute(self, statement):
        connection = await asyncpg.connect(self._url("postgres"), ssl=False)
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    def _url(self, database):
        return f"postgresql://turnout@{LOOPBACK}:{self._port.number}/{database}"


async def find_programs():
    if initdb := shutil.which("initdb"):
        programs = Path(initdb).resolve().parent
        if await holds_a_server(programs):
            return programs
    return await install_for_unprivileged_user("postgresql")


async def holds_a_server(programs):
    try:
        return "(PostgreSQL)" in (await run(programs / "postgres", "--version")).stdout
    except OSError:  # client-only packages have initdb alone, and its user may be unable to reach it
        return False


async def run(*command):
    return await asyncio.to_thread(
        subprocess.run, command, user=UNPRIVILEGED_USER, cwd="/", capture_output=True, text=True
    )
