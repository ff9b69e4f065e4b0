"""A finished install in the cache, and how it is mounted or copied into a tree.

Its folder holds `deps`, which a command sees at /deps, `added`, which is what the install added to the
checkout, and a record of both.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import BaseModel

from turnout.sandbox import CHECKOUT, Mount
from turnout.testbed.files import is_plain_path

RECORD = "record.json"
NOT_KEPT = {".git", "__pycache__", "target", ".husky", ".pnpm-store"}
PACKAGE_FOLDERS = {"node_modules", ".venv", "vendor"}
TOOL_CACHES = (".cache", ".tmp", ".vite", ".vite-temp")  # test runners write to these inside node_modules


class Record(BaseModel):
    packages: list[str] = []  # folders that are mounted
    generated: list[str] = []  # files and folders that are copied, so that a build can write over them
    programs: dict[str, str | None] = {}  # conda-forge packages, with their versions
    notes: list[str] = []

    def save(self, entry: Path) -> None:
        (entry / RECORD).write_text(self.model_dump_json())


@dataclass(frozen=True)
class Installed:
    entry: Path
    record: Record
    programs: Sequence[Mount] = ()

    @classmethod
    def read(cls, entry: Path) -> Self:
        return cls(entry, Record.model_validate_json((entry / RECORD).read_bytes()))

    @property
    def deps(self) -> Path:
        return self.entry / "deps"

    @property
    def paths(self) -> list[str]:
        return [*self.record.packages, *self.record.generated]

    def copy_into(self, tree: Path, paths: Collection[str]) -> None:
        """Whatever the tree has already stays."""
        for path in paths:
            source, target = self.entry / "added" / path, tree / path
            if not os.path.lexists(target) and _make_room(tree, path):
                if _is_folder(source):
                    shutil.copytree(source, target, symlinks=True)
                else:
                    shutil.copy(source, target, follow_symlinks=False)

    def package_mounts(self, tree: Path, scratch: Path) -> list[Mount]:
        mounts = []
        for path in self.record.packages:
            source = self.entry / "added" / path
            if not (tree / path).is_file() and _make_room(tree, path):
                mounts.append(Mount(source, CHECKOUT / path))
                for name in (name for name in TOOL_CACHES if _is_folder(source / name)):
                    mounts.append(Mount(Path(tempfile.mkdtemp(dir=scratch)), CHECKOUT / path / name, True))
        return mounts


def keep_additions(tree: Path, committed: Collection[str], entry: Path) -> Record:
    """Move all that is new in `tree` to the entry."""
    record = Record()
    known = {*committed, *(str(folder) for path in committed for folder in PurePosixPath(path).parents)}
    for source in list(_additions(tree, tree, known)):
        path = source.relative_to(tree)
        (entry / "added" / path).parent.mkdir(parents=True, exist_ok=True)
        kept = source.rename(entry / "added" / path)
        is_packages = kept.name in PACKAGE_FOLDERS and _is_folder(kept)
        (record.packages if is_packages else record.generated).append(str(path))
        if is_packages and kept.name == "node_modules":
            for cache in (kept / name for name in TOOL_CACHES if not os.path.lexists(kept / name)):
                cache.mkdir()
    return record


def _additions(tree: Path, folder: Path, known: Collection[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_new = str(path.relative_to(tree)) not in known
        if path.name in NOT_KEPT:
            continue
        if not _is_folder(path):
            if is_new and (path.is_symlink() or path.is_file()):
                yield path
        elif is_new and (path.name in PACKAGE_FOLDERS or _is_plain_output(path)):
            yield path
        else:
            yield from _additions(tree, path, known)


def _is_plain_output(folder: Path) -> bool:
    """Whether it can be copied whole: it holds no packages, and no pipe or socket."""
    return all(
        path.name not in PACKAGE_FOLDERS and (path.is_symlink() or path.is_file() or path.is_dir())
        for path in folder.rglob("*")
    )


def _make_room(tree: Path, path: str) -> bool:
    """False where a command has put a link or a file in the way."""
    target = tree / path
    if not is_plain_path(tree, path) or any(folder.is_file() for folder in target.parents):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    return True


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()
