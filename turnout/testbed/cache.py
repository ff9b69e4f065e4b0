"""Folders that are built once and shared between processes, within a size limit.

An entry's folder has a shared lock while in use, and an exclusive one while being built or removed.
"""

import asyncio
import fcntl
import os
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from turnout.core.scratch import remove_tree

POLL_SECONDS = 0.2
SIZE_FILE = "size"  # written last, so it marks a finished entry; its time is that of the last use
PROVISIONAL_FILE = "provisional"
PROVISIONAL_SECONDS = 3600


@dataclass(frozen=True)
class Cache:
    folder: Path
    max_bytes: int

    @asynccontextmanager
    async def use(self, key: str, build: Callable[[Path], Awaitable[None]]) -> AsyncIterator[Path]:
        entry = self.folder / f"{key}.entry"
        size = entry / SIZE_FILE
        with suppress(FileNotFoundError), _lock(entry, fcntl.LOCK_EX) as locked:
            if locked and (entry / PROVISIONAL_FILE).stat().st_mtime < time.time() - PROVISIONAL_SECONDS:
                await asyncio.to_thread(_remove, entry)
        while True:
            entry.mkdir(parents=True, exist_ok=True)
            with _lock(entry, fcntl.LOCK_SH) as locked:
                if locked and size.exists():
                    size.touch()
                    await asyncio.to_thread(self._evict)
                    yield entry
                    return
            with _lock(entry, fcntl.LOCK_EX) as locked:
                if locked and not size.exists():
                    await _build(entry, build)
                    continue
            await asyncio.sleep(POLL_SECONDS)

    def _evict(self) -> None:
        finished = []
        for size in self.folder.glob(f"*.entry/{SIZE_FILE}"):
            with suppress(FileNotFoundError, ValueError):  # another process is removing or writing it
                finished.append((size.stat().st_mtime, int(size.read_text()), size.parent))
        total = 0
        for _, size_bytes, entry in sorted(finished, reverse=True):
            total += size_bytes
            if total > self.max_bytes:
                with _lock(entry, fcntl.LOCK_EX) as locked:
                    if locked:
                        _remove(entry)


def mark_provisional(entry: Path) -> None:
    """Marks an entry that is being built to expire after an hour."""
    (entry / PROVISIONAL_FILE).touch()


async def _build(entry: Path, build: Callable[[Path], Awaitable[None]]) -> None:
    for leftover in entry.iterdir():  # of a process that was killed
        await asyncio.to_thread(_remove, leftover)
    try:
        await build(entry)
        size = await asyncio.to_thread(lambda: sum(path.lstat().st_size for path in entry.rglob("*")))
        (entry / SIZE_FILE).write_text(str(size))
    except BaseException:
        await asyncio.to_thread(_remove, entry)
        raise


@contextmanager
def _lock(entry: Path, mode: int) -> Iterator[bool]:
    try:
        descriptor = os.open(entry, os.O_RDONLY)
    except FileNotFoundError:
        yield False
        return
    try:
        locked = False
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            locked = os.path.samestat(os.fstat(descriptor), entry.stat())  # not removed meanwhile
        yield locked
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    trash = Path(tempfile.mkdtemp(dir=path.parent))  # moved aside first, so that it goes at once
    path.rename(trash / path.name)
    remove_tree(trash)
