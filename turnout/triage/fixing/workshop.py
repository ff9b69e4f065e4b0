"""The checkout as the model works on it. Whatever it is shown from here is redacted by the loop."""

import asyncio
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from turnout.code.edits import apply_edits
from turnout.code.files import read_source
from turnout.code.git import Checkout
from turnout.code.index import CodeIndex
from turnout.core.errors import Invalid
from turnout.core.redaction import redact
from turnout.testbed import is_test_file
from turnout.triage.fixing.progress import Progress

MAX_HITS = 30


class Workshop:
    def __init__(
        self,
        checkout: Checkout,
        progress: Progress,
        *,
        index_cache: Path,
        protected: Sequence[str],
        planned: Sequence[str],
    ) -> None:
        self.root = checkout.path
        self._checkout = checkout
        self._progress = progress
        self._index_cache = index_cache
        self._protected = protected
        self._on_disk: str | None = ""
        # A product can have a folder called test, as in django/test/client.py.
        self._code = {path for path in planned if _only_by_inner_folder(path)}

    @property
    def changed_tests(self) -> list[str]:
        return [path for path in self._progress.changed if is_test_file(path) and path not in self._code]

    @property
    def changed_code(self) -> list[str]:
        return [path for path in self._progress.changed if path not in self.changed_tests]

    async def lay_out(self, patch: str | None = None) -> None:
        """Put the base commit with this patch on disk: by default, all the work so far."""
        patch = self._progress.patch if patch is None else patch
        if patch != self._on_disk:
            await self._checkout.reset()
            await self._checkout.apply(patch)
            self._on_disk = patch

    async def lay_out_empty(self, new_paths: Sequence[str]) -> None:
        """The base commit, with an empty file at each path that an edit created."""
        await self.lay_out("")
        self._on_disk = None
        for path in new_paths:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).touch()

    async def edit(self, text: str, default_path: str | None) -> list[str]:
        await self.lay_out()
        paths = await asyncio.to_thread(
            apply_edits, self.root, text, protected=self._protected, default_path=default_path
        )
        self._on_disk = self._progress.patch = await self._checkout.diff()
        self._progress.changed = sorted({*self._progress.changed, *paths})
        return paths

    async def patch_of(self, paths: Sequence[str]) -> str:
        await self.lay_out()
        return await self._checkout.diff(*paths) if paths else ""

    async def keep_only(self, paths: list[str]) -> None:
        self._progress.patch, self._progress.changed = await self.patch_of(paths), paths

    async def find(self, text: str) -> str:
        await self.lay_out()
        return await asyncio.to_thread(self._find, text.strip("\"'"))

    async def read(self, place: str, room: int) -> str:
        await self.lay_out()
        return await asyncio.to_thread(self._read, place, room)

    @cached_property
    def _index(self) -> CodeIndex:
        return CodeIndex.of(self.root, cache=self._index_cache)

    def _find(self, text: str) -> str:
        defined = [f"{each.path}:{each.line}: defines {each.name}" for each in self._index.definitions(text)]
        lines = self._index.references(text, limit=MAX_HITS) or self._index.search(text, limit=MAX_HITS)
        hits = defined[:MAX_HITS] + [f"{each.path}:{each.line}: {each.text.strip()}" for each in lines]
        return "\n".join(hits) or "Nothing was found."

    def _read(self, place: str, room: int) -> str:
        path, _, line = place.removeprefix("./").partition(":")
        first = int(number[0]) if (number := re.match(r"[1-9][0-9]{0,8}", line)) else 1
        # Only what the index lists: nothing outside the checkout, behind a link or in .git.
        if path not in self._index.paths and path not in self._progress.changed:
            inside = [each for each in self._index.paths if f"/{each}".startswith(f"/{path.strip('./')}")]
            if not inside:
                raise Invalid(f"{path} is not a text file of the repository.")
            return "\n".join(inside[:200])
        # Redacted whole, since a part of a key may not be known for one.
        text = redact(read_source(self.root / path).decode("utf-8-sig", errors="replace"))
        rest = "\n".join(text.split("\n")[first - 1 :])
        if len(rest) <= room:
            return f"{path}\n{rest}"
        shown = rest[:room].rpartition("\n")[0] or rest[:room]
        following = first + shown.count("\n") + 1
        return f"{path}\n{shown}\n(There is more at {path}:{following})"


def _only_by_inner_folder(path: str) -> bool:
    file = PurePosixPath(path)
    return file.parts[1:2] == ("test",) and file.parts[0] != "src" and not is_test_file(file.name)
