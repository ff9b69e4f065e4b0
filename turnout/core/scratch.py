"""Temporary folders. Each is locked while it is in use, so that abandoned ones can be recognised."""

import asyncio
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

PREFIX = "turnout-scratch-"
LOCKED_WITHIN_SECONDS = 5


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
    with _locked(folder):
        try:
            yield folder
        finally:
            with suppress(OSError):  # its user may have moved it, and what stays is removed as abandoned
                await asyncio.shield(asyncio.to_thread(remove_tree, folder))


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):  # it is in use, or gone meanwhile
            status = folder.lstat()
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > LOCKED_WITHIN_SECONDS:
                with _locked(folder):
                    remove_tree(folder)


def remove_tree(folder: Path) -> None:
    """Also where a command left folders read-only.

    Before Python 3.11.8, TemporaryDirectory copes with those by changing the mode of what a link leads to.
    """
    folder.chmod(0o700)
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
