"""Watches a back end's process, and ends it at the first cap that it reaches."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import psutil

from turnout.core.errors import NotConfigured
from turnout.core.text_files import log_to_text
from turnout.sandbox.disk import DiskWatch
from turnout.sandbox.protocol import Cap, Limits, Mount, Result

POLL_SECONDS = 0.1
# Colours, cursor movements, titles and links, which some programs print whatever NO_COLOR says.
TERMINAL_CODES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])?|\0")


class Output:
    """The start and the end of a stream of any length."""

    def __init__(self, kept_bytes: int) -> None:
        self._half = kept_bytes // 2
        self._head = bytearray()
        self._tail = bytearray()
        self.size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: max(0, len(self._tail) - self._half)]

    def __bytes__(self) -> bytes:
        left_out = self.size - len(self._head) - len(self._tail)
        gap = f"\n[{left_out:,} bytes left out]\n" if left_out else ""
        return bytes(self._head + gap.encode() + self._tail)


def shorten(text: str, kept_bytes: int) -> str:
    output = Output(kept_bytes)
    output.add(text.encode())
    return bytes(output).decode(errors="replace")


async def supervise(
    argv: Sequence[str],
    limits: Limits,
    *,
    mounts: Sequence[Mount] = (),
    env: dict[str, str] | None = None,
    pass_fds: Sequence[int] = (),
    clean_up: Callable[[], Awaitable[None]] | None = None,
) -> Result:
    disk = DiskWatch([mount.source for mount in mounts if mount.writable], limits.disk_bytes)
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=env,
            pass_fds=pass_fds,
            start_new_session=True,
        )
    except OSError as error:
        raise NotConfigured(f"{argv[0]} cannot be started: {error.strerror}.") from error
    output = Output(limits.kept_output_bytes)
    finished = asyncio.create_task(_read_to_end(process, output, limits))
    try:
        cap = await _first_cap(process, finished, limits, disk)
    finally:
        _kill(process)
        if clean_up:
            await asyncio.shield(clean_up())
        exit_code = await asyncio.shield(finished)
    plain = TERMINAL_CODES.sub("", await asyncio.to_thread(log_to_text, bytes(output)))
    return Result(exit_code, plain, "output" if output.size > limits.output_bytes else cap)


async def _read_to_end(process: asyncio.subprocess.Process, output: Output, limits: Limits) -> int:
    assert process.stdout
    while chunk := await process.stdout.read(2**16):
        output.add(chunk)
        if output.size > limits.output_bytes:
            _kill(process)
    return await process.wait()


async def _first_cap(
    process: asyncio.subprocess.Process, finished: asyncio.Task[int], limits: Limits, disk: DiskWatch
) -> Cap | None:
    clock = asyncio.get_running_loop().time
    deadline = clock() + limits.seconds
    while True:
        await asyncio.wait([finished], timeout=POLL_SECONDS)
        if disk.has_moved() and await asyncio.to_thread(disk.is_over):
            return "disk"
        if finished.done():
            return None
        if clock() > deadline:
            return "time"
        family = _family(process)
        if len(family) > limits.processes:
            return "processes"
        if sum(map(_resident_bytes, family)) > limits.memory_bytes:
            return "memory"


def _family(process: asyncio.subprocess.Process) -> list[psutil.Process]:
    if process.returncode is None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            return [parent, *parent.children(recursive=True)]
    return []


def _resident_bytes(member: psutil.Process) -> int:
    with suppress(psutil.Error):
        return member.memory_info().rss
    return 0


def _kill(process: asyncio.subprocess.Process) -> None:
    for member in _family(process):
        with suppress(psutil.Error):
            member.kill()
