"""Temporal and Redis on loopback. Entering gives a ready server; `stop` and `start` keep its address."""

import asyncio
import secrets
import signal
from abc import ABC, abstractmethod
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Self

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.service import ConnectConfig, RPCError, ServiceClient

from cli.runtime.ports import LOOPBACK, ReservedPort
from cli.runtime.process import ServerProcess
from cli.runtime.programs import find_program

log = structlog.get_logger(__name__)


class Server(ABC):
    def __init__(self, process: ServerProcess, *ports: ReservedPort) -> None:
        self._process = process
        self._ports = ports

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
        for port in self._ports:
            port.release()

    @abstractmethod
    async def start(self) -> None: ...

    async def stop(self) -> None:
        await self._process.stop()

    async def keep_running(self) -> None:
        """Start it again whenever it dies. If it will not start, that error ends the command."""
        while True:
            await asyncio.sleep(1)
            if self._process.has_died:
                log.warning("A server died, and is being started again", server=type(self).__name__)
                await self.stop()
                await self.start()


class TemporalServer(Server):
    """The dev server and its UI, with the namespace `default` and a database that lasts in `folder`."""

    def __init__(self, folder: Path, *, port: int | None = None, ui_port: int | None = None) -> None:
        self._port = ReservedPort(port)
        self._ui_port = ReservedPort(ui_port)
        # A graceful stop idles for 3 s and saves nothing: whatever Temporal acknowledged is in its database.
        process = ServerProcess("Temporal", folder, stop_signal=signal.SIGKILL)
        super().__init__(process, self._port, self._ui_port)
        self.address = f"{LOOPBACK}:{self._port.number}"
        self.ui_url = f"http://{LOOPBACK}:{self._ui_port.number}"

    async def start(self) -> None:
        program = await find_program("temporal", package="temporalio-cli")
        command = [
            str(program),
            "server",
            "start-dev",
            f"--ip={LOOPBACK}",
            f"--port={self._port.number}",
            f"--ui-port={self._ui_port.number}",
            "--db-filename=temporal.db",
            "--sqlite-pragma=journal_mode=wal",
            "--dynamic-config-value=system.enableEagerWorkflowStart=true",
            "--dynamic-config-value=matching.enableFairness=true",
            '--dynamic-config-value=history.timerProcessorMaxTimeShift="50ms"',  # else retries take 1 s
            "--dynamic-config-value=history.transferProcessorMaxPollRPS=1000",  # else each task waits 50 ms
        ]
        if "--ui-disable-news-fetch" in await _help_text(command):
            command.append("--ui-disable-news-fetch")
        await self._process.start(
            command, is_ready=self._is_ready, variables={"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        )

    async def _is_ready(self) -> bool:
        try:
            _, ui = await asyncio.open_connection(LOOPBACK, self._ui_port.number)
            ui.close()
            client = await ServiceClient.connect(ConnectConfig(self.address))
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
        except (OSError, RuntimeError, RPCError):  # the SDK reports a refused connection as RuntimeError
            return False
        return True


class RedisServer(Server):
    """A Redis that keeps nothing on disk, behind a password made for it."""

    def __init__(self, folder: Path, *, port: int | None = None) -> None:
        self._port = ReservedPort(port)
        super().__init__(ServerProcess("Redis", folder), self._port)
        self._password = secrets.token_hex(24)
        self.url = f"redis://:{self._password}@{LOOPBACK}:{self._port.number}/0"

    async def start(self) -> None:
        program = await find_program("redis-server", package="redis-server")
        # Any user can read a command line, so the password goes through a private file.
        with NamedTemporaryFile("w", prefix="turnout-redis-", suffix=".conf") as settings:
            settings.write(
                f'bind {LOOPBACK}\nport {self._port.number}\nrequirepass {self._password}\nsave ""\n'
            )
            settings.flush()
            await self._process.start([program, settings.name], is_ready=self._is_ready)

    async def _is_ready(self) -> bool:
        try:
            async with Redis.from_url(self.url) as redis:
                return bool(await redis.ping())
        except RedisError:
            return False


async def _help_text(command: list[str]) -> str:
    process = await asyncio.create_subprocess_exec(
        *command, "--help", stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
    )
    output, _ = await process.communicate()
    return output.decode(errors="replace")
