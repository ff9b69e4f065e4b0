"""A server process that has one folder to itself and never outlives us."""

import asyncio
import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from turnout.core.errors import Conflict, Unavailable
from turnout.core.tether import tethered

START_SECONDS = 60
STOP_SECONDS = 5
HANDOVER_SECONDS = 2  # for a killed Turnout's server to exit
_POLL_SECONDS = 0.02
_QUOTED_LINES = 10


def server_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Turnout's own environment holds credentials, and settings that a server could mistake for its own."""
    return {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ} | {
        **variables
    }


class ServerProcess:
    def __init__(
        self,
        name: str,
        folder: Path,
        *,
        stop_signal: signal.Signals = signal.SIGTERM,
        user: str | None = None,
    ) -> None:
        self._name = name
        self._folder = folder
        self._log = folder / f"{name.lower()}.log"
        self._stop_signal = stop_signal
        self._user = user
        self._child: subprocess.Popen[bytes] | None = None

    async def start(
        self,
        command: Sequence[str | Path],
        *,
        is_ready: Callable[[], Awaitable[bool]],
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._log.open("ab") as log:
            await self._lock(log)
            log.truncate(0)
            self._child = child = subprocess.Popen(
                tethered(*command),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env=server_environment(variables or {}),
                user=self._user,
                start_new_session=True,  # out of reach of Ctrl-C, so that workers can be stopped first
            )
        try:
            await self._wait_until_ready(child, is_ready)
        except BaseException:
            await self.stop()
            raise

    @property
    def has_died(self) -> bool:
        return self._child is not None and self._child.poll() is not None

    async def stop(self) -> None:
        if self._child is None:
            return
        child, self._child = self._child, None
        try:
            child.send_signal(self._stop_signal)
            deadline = time.monotonic() + STOP_SECONDS
            while child.poll() is None and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            child.kill()
            child.communicate()  # closes the pipe, which ends the watcher

    async def _lock(self, log: IO[bytes]) -> None:
        """The server inherits the lock with its log, and so holds it for exactly as long as it lives."""
        deadline = time.monotonic() + HANDOVER_SECONDS
        while time.monotonic() < deadline:
            try:
                return fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await asyncio.sleep(_POLL_SECONDS)
        raise Conflict(
            f"{self._name} is already running in {self._folder}. "
            "Stop the Turnout that started it, or choose another data folder."
        )

    async def _wait_until_ready(
        self, child: subprocess.Popen[bytes], is_ready: Callable[[], Awaitable[bool]]
    ) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                while child.poll() is None:
                    if await is_ready():
                        return
                    await asyncio.sleep(_POLL_SECONDS)
            failure = f"exited with status {child.returncode} while starting"
        except TimeoutError:
            failure = f"was not ready after {START_SECONDS} s"
        last_lines = self._log.read_text(errors="replace").strip().splitlines()[-_QUOTED_LINES:]
        raise Unavailable("\n  ".join([f"{self._name} {failure}. The end of {self._log}:", *last_lines]))
