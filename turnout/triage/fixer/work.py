"""What the fixer's tools act on."""

import asyncio
from collections.abc import Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from turnout.code.index import CodeIndex
from turnout.core.errors import Invalid
from turnout.sandbox import Result
from turnout.testbed import Bench
from turnout.triage.fixer.progress import Progress
from turnout.triage.fixer.working_copy import WorkingCopy
from turnout.triage.testbeds import Untestable

MAX_NAMED_PATHS = 10


@dataclass
class Work:
    progress: Progress
    copy: WorkingCopy
    bench: Bench | Untestable
    index_cache: Path | None
    held: Collection[str]  # secrets
    _indexes: dict[str, CodeIndex] = field(default_factory=dict)

    @property
    def why_untested(self) -> str | None:
        return self.bench.reason if isinstance(self.bench, Untestable) else self.bench.problem

    async def shell(self, command: str) -> tuple[Result, str]:
        """Also returns the error, if the change's new dependencies could not be installed."""
        bench = self.bench
        assert isinstance(bench, Bench), "the shell is offered only with a bench"
        async with AsyncExitStack() as stack:
            problem = ""
            try:
                bench = await stack.enter_async_context(bench.with_dependencies_of(self.copy.patch))
            except Invalid as error:  # the command may fix that
                problem = str(error)
            return await bench.shell(command), problem

    async def settle(self) -> str:
        """Checks what has changed on disk, and describes what the guards reverted."""
        reverted = await self.copy.settle()
        self.progress.patch = self.copy.patch
        named = dict(list(reverted.items())[:MAX_NAMED_PATHS])
        self.progress.note_reverted(named)
        lines = [f"{path} was reverted. It is {reason}." for path, reason in named.items()]
        if len(reverted) > len(named):
            lines.append(f"So were {len(reverted) - len(named)} more files.")
        return "\n".join(lines)

    async def index(self) -> CodeIndex:
        if (patch := self.progress.patch) not in self._indexes:
            self._indexes = {
                patch: await asyncio.to_thread(CodeIndex.of, self.copy.root, cache=self.index_cache)
            }
        return self._indexes[patch]
