"""The checkout that the model works in. The guards check its changes, however they were made."""

import asyncio
import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from turnout.code.edits import is_binary
from turnout.code.files import MAX_FILE_BYTES
from turnout.code.git import Checkout
from turnout.code.guard import leaves_checkout, why_off_limits
from turnout.code.staging import Change, Staging
from turnout.core.redaction import MASK, find_secret, redact_code
from turnout.core.scratch import remove_tree
from turnout.core.text_files import to_text
from turnout.testbed import is_test_file
from turnout.triage.fixer.scratch import ignored_in

MAX_CHANGED_FILES = 500
MAX_PATCH_CHARS = 4_000_000
MAX_TRACKED_BYTES = 20 * MAX_FILE_BYTES  # of a file that was large already, such as a lock file


class WorkingCopy:
    def __init__(self, checkout: Checkout, protected: Sequence[str], held: Collection[str]) -> None:
        self.checkout = checkout
        self.root = checkout.path
        self.staging = Staging(checkout)
        self.patch = ""
        self.protected = protected
        self._held = held

    async def start(self, patch: str, *, lent: Collection[str]) -> Self:
        """`lent` lists the paths that the install added, which are not part of any change."""
        ignored = [*ignored_in(await self.staging.top_level()), *(f"/{glob.escape(path)}" for path in lent)]
        await self.staging.start(patch, ignored=ignored)
        self.patch = patch
        return self

    async def settle(self) -> dict[str, str]:
        """Accept what has changed on disk, or revert it. Gives each reverted path, with the reason."""
        reverted: dict[str, str] = {}
        changes = await self.staging.changes()
        # Putting one file back can change how another is seen, as when it is a .gitignore.
        while refused := await self._refused([each for each in changes if each.path not in reverted]):
            await self._revert(list(refused))
            reverted |= {change.path: reason for change, reason in refused.items()}
            changes = await self.staging.changes()
        if accepted := [each for each in changes if each.path not in reverted]:
            await self.staging.accept(accepted)
            self.patch = await self.staging.patch()
        return reverted

    async def _refused(self, changes: Sequence[Change]) -> dict[Change, str]:
        if len(changes) > MAX_CHANGED_FILES:
            return dict.fromkeys(changes, f"one of over {MAX_CHANGED_FILES} files that changed at once")
        refused, room = {}, MAX_PATCH_CHARS - len(self.patch)
        for change in changes:
            before = await self._before(change)
            if reason := await self._why_refused(change, before):
                refused[change] = reason
            elif not change.is_deleted and (room := room - self._growth(change, before)) < 0:
                refused[change] = "more than a change of 4 MB has room for"
        return refused

    async def _before(self, change: Change) -> bytes:
        return b"" if change.is_deleted else await self.staging.at_base(change.path) or b""

    def _growth(self, change: Change, before: bytes) -> int:
        return max((self.root / change.path).lstat().st_size - len(before), 0)

    async def _why_refused(self, change: Change, before: bytes) -> str | None:
        path, file = change.path, self.root / change.path
        if reason := why_off_limits(self.root, path, self.protected):
            return reason
        if change.is_deleted:
            return None
        if file.is_symlink():
            return "a link that leaves the checkout" if leaves_checkout(self.root, path) else None
        if not (file.is_file() and os.access(file, os.R_OK)):
            return "not a regular file that can be read"
        if file.stat().st_size > MAX_TRACKED_BYTES:
            return "too large"
        content = file.read_bytes()
        is_huge = len(content) - len(before) > MAX_FILE_BYTES
        if is_huge or is_binary(content):
            reason = "too large: a file may gain 1 MB" if is_huge else "a binary file"
            return None if await self.staging.is_copy(path) else reason
        return await self._secret_in(path, before, content)

    async def _secret_in(self, path: str, before: bytes, content: bytes) -> str | None:
        old = to_text(before)
        known = set(old.splitlines())
        added = "\n".join(line for line in to_text(content).splitlines() if line not in known)

        def kind_in(text: str) -> str | None:
            if MASK in text and MASK not in old and MASK in redact_code(old, self._held):
                return f"given {MASK}, which only stands for a value that you were not shown"
            kind = find_secret(text, self._held, in_test=is_test_file(path))
            return kind and f"given a secret ({kind}). Read it from the environment, or make one up"

        if not await asyncio.to_thread(kind_in, added):
            return None
        # A secret that the base commit holds already was only moved, so it is allowed.
        suspects = [line.strip() for line in added.split("\n") if kind_in(line)]
        if not suspects:  # it spans lines, as a private key does
            return None if await self.staging.is_copy(path) else kind_in(added)
        for line in suspects:
            if not await self.staging.base_holds(line):
                return kind_in(line)
        return None

    async def _revert(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if not change.is_deleted:
                await asyncio.to_thread(_remove, self.root / change.path)
        await self.staging.restore([each.path for each in changes if not each.is_new])


def _remove(path: Path) -> None:
    path.parent.chmod(0o755)  # a command may have made it read-only
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)
