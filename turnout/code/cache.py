"""Outlines on disk, keyed by file content. A cache that is damaged or cannot be written only costs time."""

import hashlib
import sqlite3
from collections.abc import Iterator, Mapping, Set
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from zlib import crc32

from filelock import FileLock

from turnout.code import languages, outline, terms
from turnout.code.languages import Grammar
from turnout.code.outline import Outline

MAX_STALE_BYTES = 64_000_000

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS outlines (key BLOB PRIMARY KEY, checksum INTEGER, record BLOB);
"""


def content_key(content: bytes, grammar: Grammar | None) -> bytes:
    digest = hashlib.sha256(_version() + (grammar.name if grammar else "text").encode() + b"\0")
    digest.update(content)
    return digest.digest()


@cache
def _version() -> bytes:
    """Changes with the code that makes outlines, so that an upgrade never reads old ones."""
    files = [__file__, languages.__file__, outline.__file__, terms.__file__]
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).digest()


class OutlineCache:
    def __init__(self, folder: Path, *, max_stale_bytes: int = MAX_STALE_BYTES) -> None:
        self._file = folder / "outlines.sqlite"
        self._max_stale_bytes = max_stale_bytes

    def load(self, keys: Set[bytes]) -> dict[bytes, Outline]:
        found = {}
        with suppress(OSError, sqlite3.Error), self._database() as database:
            for key in keys:
                row = database.execute(
                    "SELECT checksum, record FROM outlines WHERE key = ?", [key]
                ).fetchone()
                if row and isinstance(row[1], bytes) and row[0] == crc32(row[1], crc32(key)):
                    *texts, postings = row[1].split(b"\0", 3)
                    names, imports, structure = map(bytes.decode, texts)
                    found[key] = Outline(postings, names, imports.splitlines(), structure)
        return found

    def store(self, outlines: Mapping[bytes, Outline], *, in_use: Set[bytes]) -> None:
        """Adds outlines, then drops the oldest of those not in use until the rest fit the limit."""
        with suppress(OSError, sqlite3.Error), self._database() as database, database:
            for key, new in outlines.items():
                texts = [new.names, "\n".join(new.imports), new.encoded_structure]
                record = b"\0".join([*map(str.encode, texts), new.postings])
                checksum = crc32(record, crc32(key))
                database.execute("REPLACE INTO outlines VALUES (?, ?, ?)", [key, checksum, record])
            room = self._max_stale_bytes
            sizes = database.execute(
                "SELECT key, ifnull(length(record), 0) FROM outlines ORDER BY rowid DESC"
            )
            for key, size in sizes.fetchall():
                if key not in in_use and (room := room - size) < 0:
                    database.execute("DELETE FROM outlines WHERE key = ?", [key])

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite's own lock could not cover throwing a damaged file away.
        with FileLock(self._file.with_suffix(".lock"), timeout=60):
            try:
                with closing(sqlite3.connect(self._file)) as database:
                    database.executescript(_SCHEMA)
                    yield database
            except (sqlite3.Error, UnicodeDecodeError) as error:
                self._file.unlink(missing_ok=True)
                raise sqlite3.DatabaseError("The code index's cache was damaged.") from error
