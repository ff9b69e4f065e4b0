import asyncio
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from turnout.code.files import read_source
from turnout.code.git import Remote
from turnout.code.index import CodeIndex
from turnout.core.caller import Caller
from turnout.core.db.database import Database
from turnout.core.errors import Invalid, NotConfigured, NotFound, Refused, TurnoutError
from turnout.core.fields import Input, Name
from turnout.core.redaction import redact
from turnout.core.settings import Settings
from turnout.core.text_files import to_text
from turnout.knowledge.ranking import Query
from turnout.workspaces.connections import Connections
from turnout.workspaces.tables import Repository

MAX_REPOSITORIES = 8  # searched at once, and kept checked out
MAX_LINES = 40
MAX_CHARS = 2000


class CodeQuery(Input):
    query: Query = Field(description="What the code does, a symbol's name, or exact text.")
    mode: Literal["relevant", "references", "text"] = Field(
        "relevant",
        description="relevant: definitions of the name, then the likeliest code. "
        "references: lines that use the name. text: lines that hold the text.",
    )
    repository: Name | None = Field(None, description="owner/name. Leave out to search them all.")
    limit: int = Field(8, ge=1, le=50)


class CodeMatch(BaseModel):
    repository: str
    commit: str
    path: str
    start_line: int
    end_line: int
    symbol: str | None
    text: str


class CodeMatches(BaseModel):
    items: list[CodeMatch]
    warnings: list[str] = Field(description="Repositories that could not be searched, and why.")


class _Snapshot:
    """One commit's files with their index. The folder goes when the last search lets go of this."""

    def __init__(self, name: str, commit: str, checkout: Path, cache: Path) -> None:
        self.name, self.commit = name, commit
        self._folder = TemporaryDirectory(prefix="turnout-search-", ignore_cleanup_errors=True)
        self._index = CodeIndex.of(checkout.rename(Path(self._folder.name) / "code"), cache=cache)

    def search(self, wanted: CodeQuery) -> list[CodeMatch]:
        return [self._match(*place) for place in islice(self._places(wanted), wanted.limit)]

    def _places(self, wanted: CodeQuery) -> Iterator[tuple[str, int, int, str | None]]:
        index = self._index
        if wanted.mode != "relevant":
            find = index.search if wanted.mode == "text" else index.references
            yield from (
                (each.path, each.line, each.line, None) for each in find(wanted.query, limit=wanted.limit)
            )
            return
        defined = index.definitions(wanted.query)
        yield from ((each.path, each.line, each.end_line, each.name) for each in defined)
        for file in index.locate(wanted.query, "", limit=wanted.limit):
            if any(each.path == file.path for each in defined):
                continue
            if file.functions:
                span = file.functions[0]
                yield file.path, span.start_line, span.end_line, span.name
            else:
                yield file.path, 1, MAX_LINES, None

    def _match(self, path: str, start: int, end: int, symbol: str | None) -> CodeMatch:
        # Redacted whole, because a few lines from the middle of a key would not be recognised.
        source = redact(to_text(read_source(self._index.root / path)))
        lines = source.removesuffix("\n").split("\n")[start - 1 : end][:MAX_LINES]
        return CodeMatch(
            repository=self.name,
            commit=self.commit,
            path=path,
            start_line=start,
            end_line=start + len(lines) - 1,
            symbol=symbol,
            text="\n".join(lines)[:MAX_CHARS],
        )


class CodeSearch:
    """Searches the head of each repository's base branch."""

    def __init__(self, settings: Settings, db: Database, connections: Connections) -> None:
        self._settings = settings
        self._db = db
        self._connections = connections
        self._snapshots: dict[Path, _Snapshot] = {}  # by index folder; the last used comes last
        self._fetching: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def find(self, caller: Caller, wanted: CodeQuery) -> CodeMatches:
        repositories = await self._repositories(caller.workspace_id, wanted.repository)
        warnings = []

        async def search(repository: Repository) -> list[CodeMatch]:
            try:
                return await asyncio.to_thread((await self._snapshot(repository)).search, wanted)
            except TurnoutError as error:
                if len(repositories) == 1:
                    raise
                warnings.append(f"{repository.full_name}: {error}")
                return []

        # Scores of different repositories cannot be compared, so they take turns.
        turns = zip_longest(*await asyncio.gather(*map(search, repositories)))
        matches = [match for turn in turns for match in turn if match]
        return CodeMatches(items=matches[: wanted.limit], warnings=warnings)

    async def _repositories(self, workspace_id: UUID, name: str | None) -> list[Repository]:
        async with self._db.read() as session:
            rows = await session.scalars(Repository.of(workspace_id).order_by(Repository.id))
            known = {row.full_name.casefold(): row for row in rows}
        if not known:
            raise NotConfigured("This workspace has no repository. Add one with `turnout setup`.")
        names = ", ".join(row.full_name for row in known.values())
        chosen = [
            row for key, row in known.items() if not name or name.casefold() in (key, key.split("/")[1])
        ]
        if not chosen:
            raise NotFound(f"This workspace has no repository {name}. It has: {names}.")
        if len(chosen) > MAX_REPOSITORIES:
            raise Invalid(
                f"At most {MAX_REPOSITORIES} repositories are searched at once. Name one of: {names}."
            )
        return chosen

    async def _snapshot(self, repository: Repository) -> _Snapshot:
        workspace_id, name = repository.workspace_id, repository.full_name
        remote = await Remote.on(await self._connections.host(workspace_id, repository.connection_id, name))
        branch = repository.options.base_branch or "HEAD"
        if not (commit := await remote.head_of(branch)):
            raise Refused(f"{name} has no commits on {branch}.")
        cache = self._settings.cache_for("index", workspace_id, remote.url)
        async with self._fetching[cache]:
            snapshot = self._snapshots.pop(cache, None)
            if snapshot is None or snapshot.commit != commit:
                async with remote.checkout(commit) as checkout:
                    snapshot = await asyncio.to_thread(_Snapshot, name, commit, checkout.path, cache)
            self._snapshots[cache] = snapshot
            if len(self._snapshots) > MAX_REPOSITORIES:
                del self._snapshots[next(iter(self._snapshots))]
        return snapshot
