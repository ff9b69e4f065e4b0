"""Reads an untrusted repository: no links followed, no huge files loaded."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from turnout.core.text_files import to_text

MAX_SOURCE_BYTES = 2**20
NOT_SOURCE = {"node_modules", "vendor", "target", "venv", "site-packages", "__pycache__"}


def source_files(root: Path) -> Iterator[PurePosixPath]:
    for folder, children, names in os.walk(root):
        children[:] = sorted(name for name in children if name[0] != "." and name not in NOT_SOURCE)
        relative = PurePosixPath(Path(folder).relative_to(root))
        yield from (relative / name for name in sorted(names))


def read_text(path: Path, max_bytes: int = MAX_SOURCE_BYTES) -> str:
    """The start of a plain file; nothing if it is missing or anything else."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return to_text(file.read(max_bytes)).replace("\r\n", "\n")


def is_plain_path(root: Path, relative: str | PurePosixPath) -> bool:
    """Whether `relative` stays inside `root` without passing through a link."""
    root = root.resolve()
    path = root / relative
    return path.is_relative_to(root) and os.path.realpath(path) == str(path)
