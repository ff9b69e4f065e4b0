"""The commit that is installed and tested against, whatever has been changed in the checkout since."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from turnout.core.errors import Invalid
from turnout.sandbox import CHECKOUT, Mount
from turnout.sandbox.protocol import FILES

OBJECTS = PurePosixPath("/history")


@dataclass(frozen=True)
class Base:
    root: Path
    commit: str
    files: dict[str, str]  # each path, with its mode and hash

    @classmethod
    async def read(cls, root: Path, revision: str) -> Self:
        commit = (
            await _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        ).strip()
        lines = (line.partition("\t") for line in (await _git(root, "ls-tree", "-rz", commit)).split("\0"))
        return cls(root, commit, {name: blob for blob, _, name in lines if name})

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
