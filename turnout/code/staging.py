"""The accepted changes to a checkout, in a git index of their own, so that `git diff` there still shows them.

Untrusted commands have written the files. So git is given paths one by one, and never looks into a submodule,
whose settings could name a program to run.
"""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from turnout.code.git import Checkout
from turnout.core.errors import Refused

# Git then reads only the folders that have changed since the last command.
_REMEMBER_FOLDERS = {"core.untrackedCache": "true", "status.showUntrackedFiles": "all"}


@dataclass(frozen=True)
class Change:
    """A file that differs from its accepted state."""

    path: str
    is_new: bool
    is_deleted: bool


@dataclass(frozen=True)
class ChangedFile:
    """A file that differs from the base commit."""

    path: str
    status: str  # git's letter: Added, Deleted, Modified, Renamed, or of another Type
    was: str | None = None


class Staging:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._index = checkout.path / ".git/accepted-index"
        self._variables = {"GIT_INDEX_FILE": str(self._index), "GIT_LITERAL_PATHSPECS": "1"}

    async def start(self, patch: str, *, ignored: Iterable[str]) -> None:
        """Apply what was accepted earlier. `ignored` are lines as in .gitignore."""
        shutil.copy2(self._checkout.path / ".git/index", self._index)
        (self._checkout.path / ".git/info/exclude").write_bytes(os.fsencode("\n".join(ignored)))
        if patch:
            await self._git("apply", "--index", "--whitespace=nowarn", "-", stdin=patch.encode())

    async def hold(self, tree: str) -> None:
        """Take a commit's or a tree's files as the accepted ones, leaving the disk alone."""
        await self._git("read-tree", tree)

    async def changes(self) -> list[Change]:
        """A nested repository comes as one new path that ends in a slash."""
        options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
        entries = _split(await self._git("status", *options, config=_REMEMBER_FOLDERS))
        return [Change(each[3:], each[1] == "?", each[1] == "D") for each in entries if each[1] != " "]

    async def accept(self, changes: Sequence[Change]) -> None:
        for options, deleted in ((("--force-remove",), True), (("--add", "--replace"), False)):
            if paths := [each.path for each in changes if each.is_deleted == deleted]:
                await self._git("update-index", *options, "-z", "--stdin", stdin=_joined(paths))

    async def restore(self, paths: Sequence[str]) -> None:
        """Put the accepted files back on disk."""
        if paths:
            await self._git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=_joined(paths))

    async def patch(self, *, without: Sequence[str] = ()) -> str:
        """A change that is not UTF-8 text comes as a binary patch."""
        command = ["diff", "--cached", "--binary", "--find-renames", self._checkout.base, "--"]
        if without:
            kept = [each for each in await self.files() if each.path not in without]
            command += [path for each in kept for path in (each.was, each.path) if path]
            if not kept:
                return ""
        patch = await self._git(*command)
        if _is_text(patch):
            return patch.decode()
        as_binary = await self._git(*command, config={"diff.turnout.binary": "true"})
        both_ways = zip(_by_file(patch), _by_file(as_binary), strict=True)
        return b"".join(text if _is_text(text) else binary for text, binary in both_ways).decode()

    async def files(self) -> list[ChangedFile]:
        command = ("diff", "--cached", "--name-status", "--find-renames", "-z", self._checkout.base)
        words = iter(_split(await self._git(*command)))
        return [
            ChangedFile(was=next(words) if status[0] == "R" else None, path=next(words), status=status[0])
            for status in words
        ]

    async def top_level(self) -> list[str]:
        return _split(await self._git("ls-tree", "--name-only", "-z", self._checkout.base))

    async def at_base(self, path: str) -> bytes | None:
        return await self._blob(f"{self._checkout.base}:{path}")

    async def as_accepted(self, path: str) -> bytes | None:
        return await self._blob(f":0:{path}")

    async def ignores(self, path: str) -> bool:
        return bool(await self._git("ls-files", "--others", "--ignored", "--exclude-standard", "--", path))

    async def is_copy(self, path: str) -> bool:
        """Whether the base commit has a file with the same bytes, as it has after a move."""
        blob = await self._git("hash-object", "--", path)
        return blob.strip() in await self._git("ls-tree", "-r", self._checkout.base)

    async def base_holds(self, line: str) -> bool:
        with suppress(Refused):
            await self._git("grep", "--quiet", "-F", "-f", "-", self._checkout.base, stdin=line.encode())
            return True
        return False

    async def _blob(self, name: str) -> bytes | None:
        with suppress(Refused):
            return await self._git("cat-file", "blob", name)
        return None

    async def _git(self, *arguments: str, stdin: bytes = b"", config: dict[str, str] | None = None) -> bytes:
        return await self._checkout.git(*arguments, stdin=stdin, config=config, variables=self._variables)


def _split(output: bytes) -> list[str]:
    return [os.fsdecode(each) for each in output.split(b"\0") if each]


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _by_file(patch: bytes) -> list[bytes]:
    return re.split(rb"(?m)^(?=diff --git )", patch)


def _is_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False
