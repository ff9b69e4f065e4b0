"""How much a command's writable folders hold."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

BLOCK = 4096  # the least that a file counts for, so that empty ones cannot use up the inodes
STEPS = 16


class DiskWatch:
    """Walking the folders is slow, so it is done only when the disk's free space passes a mark.

    The marks are fixed, so many commands that each write a little reach one too.
    """

    def __init__(self, folders: Sequence[Path], max_bytes: int) -> None:
        self._folders = folders
        self._max_bytes = max_bytes
        self._marks = self._read_marks()

    def has_moved(self) -> bool:
        before, self._marks = self._marks, self._read_marks()
        return self._marks != before

    def is_over(self) -> bool:
        return sum(max(stat.st_blocks * 512, BLOCK) for _, stat in walk(self._folders)) > self._max_bytes

    def _read_marks(self) -> list[int]:
        disks = [os.statvfs(folder) for folder in self._folders if folder.exists()]
        free = (disk.f_bfree * disk.f_frsize + disk.f_ffree * BLOCK for disk in disks)
        return [size * STEPS // self._max_bytes for size in free]


def walk(folders: Iterable[Path]) -> Iterator[tuple[str, os.stat_result]]:
    """Everything but .git, following no link, while a command may be changing it."""
    waiting = [(str(folder), True) for folder in folders]
    while waiting:
        folder, is_top = waiting.pop()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not (is_top and entry.name == ".git"):
                    with suppress(OSError):
                        yield entry.path, entry.stat(follow_symlinks=False)
                        if entry.is_dir(follow_symlinks=False):
                            waiting.append((entry.path, False))
