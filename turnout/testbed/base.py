"""The commit that is installed and tested against, whatever has been changed in the checkout since."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from turnout.core.errors import Invalid
from turnout.sandbox import CHECKOUT, Mount
from turnout.sandbox.protocol import FILES

OBJECTS = PurePosixPath("/history")
SUBMODULE = "160000"
LFS_POINTER = r"^version https://git-lfs\.github\.com/spec/v1$"


@dataclass(frozen=True)
class Base:
    root: Path
    commit: str
    files: dict[str, str]  # each path, with its mode and hash
    gaps: list[str]  # notes on what a checkout lacks, such as LFS files

    @classmethod
    async def read(cls, root: Path, revision: str) -> Self:
        commit = (
            await _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        ).strip()
        lines = (line.partition("\t") for line in (await _git(root, "ls-tree", "-rz", commit)).split("\0"))
        files = {name: blob for blob, _, name in lines if name}
        absent = {
            "Git LFS files are not fetched, so tests see only their pointers": await _pointers(
                root, commit, files
            ),
            "Git submodules are not fetched": [
                name for name, blob in files.items() if blob.startswith(SUBMODULE)
            ],
        }
        return cls(
            root, commit, files, [f"{gap}: {_listed(names)}." for gap, names in absent.items() if names]
        )

    async def text(self, path: str) -> str:
        return (
            await _git(self.root, "cat-file", "blob", f"{self.commit}:{path}") if path in self.files else ""
        )

    async def export(self, tree: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            index = str(Path(folder, "index"))
            await _git(self.root, "read-tree", self.commit, GIT_INDEX_FILE=index)
            await _git(self.root, "checkout-index", "--all", f"--prefix={tree}/", GIT_INDEX_FILE=index)

    async def throwaway_git(self, folder: Path) -> list[Mount]:
        """A .git in which scripts may write hooks and settings. It borrows the real one's objects."""
        real = self.root / (await _git(self.root, "rev-parse", "--git-common-dir")).strip()
        for name in ("refs", "hooks", "objects/info"):
            (folder / name).mkdir(parents=True)
        (folder / "HEAD").write_text(f"{self.commit}\n")
        (folder / "objects/info/alternates").write_text(f"{OBJECTS}\n")
        # Some builds take their version from a tag.
        tags = await _git(self.root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (folder / "packed-refs").write_bytes(os.fsencode(tags))
        shutil.copyfile(FILES / "gitconfig", folder / "config")
        if (real / "shallow").is_file():
            shutil.copyfile(real / "shallow", folder / "shallow")
        await _git(self.root, "read-tree", self.commit, GIT_INDEX_FILE=str(folder / "index"))
        return [Mount(folder, CHECKOUT / ".git", writable=True), Mount(real / "objects", OBJECTS)]


async def _pointers(root: Path, commit: str, files: Collection[str]) -> list[str]:
    if not any(name.endswith(".gitattributes") for name in files):
        return []
    with suppress(Invalid):  # git grep fails when it finds nothing
        await _git(root, "grep", "--quiet", "filter=lfs", commit, "--", "*.gitattributes")
        found = await _git(root, "grep", "-lz", LFS_POINTER, commit)
        return [name.removeprefix(f"{commit}:") for name in found.split("\0") if name]
    return []


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


async def _git(root: Path, *arguments: str, **env: str) -> str:
    done = await asyncio.to_thread(
        subprocess.run,
        ["git", "-C", str(root), *arguments],
        env=os.environ | env | {"GIT_LFS_SKIP_SMUDGE": "1"},
        capture_output=True,
    )
    if done.returncode:
        raise Invalid(f"The base commit cannot be read: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)
