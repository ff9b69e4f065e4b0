"""A data folder as one file, and back."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import typer

from cli.runtime.access import DataDir
from cli.runtime.embedded import DATABASE, KEY_FILE, existing
from cli.terminal import Screen
from turnout.core.errors import Conflict, Invalid, Malformed, Unavailable
from turnout.core.settings import load_settings

FORMAT = 1
MANIFEST = "backup.json"
DATABASES = (DATABASE, "temporal/temporal.db")
KEYS = (KEY_FILE, "admin.key")


def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to write.")], data_dir: DataDir = None
) -> None:
    """Save a data folder, with its keys, to one file. Turnout may be running."""
    given = load_settings()
    if given.database_url and data_dir is None:
        raise Invalid(
            "TURNOUT_DATABASE_URL is set. Back up PostgreSQL with its own tools, or give --data-dir."
        )
    write_backup(existing(data_dir or given.data_dir), file)
    Screen().say(f"Wrote {file}. It holds the encryption key, so keep it as you would a password.")


def restore(
    file: Annotated[Path, typer.Argument(help="Made by `turnout backup`.")], data_dir: DataDir = None
) -> None:
    """Make a new data folder from a backup."""
    folder = (data_dir or load_settings().data_dir).expanduser().absolute()
    restore_backup(file, folder)
    Screen().say(f"Restored {folder}. Runs that were under way go on when Turnout starts there.")


def write_backup(folder: Path, file: Path) -> None:
    if file.exists():
        raise Conflict(f"{file} exists already. Choose another name.")
    with _explained(f"Cannot write {file}"), TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        partial, copy = Path(scratch, "backup.zip"), Path(scratch, "copy.db")
        partial.touch(0o600)
        with ZipFile(partial, "w", ZIP_DEFLATED) as archive, _at_one_instant(folder) as (databases, keys):
            archive.writestr(MANIFEST, json.dumps({"format": FORMAT, "turnout": version("turnout")}))
            for name, key in keys.items():
                archive.writestr(name, key)
            for name, source in databases.items():
                with closing(sqlite3.connect(copy)) as target:
                    source.backup(target)
                archive.write(copy, name)
                copy.unlink()
        partial.replace(file)


def restore_backup(file: Path, folder: Path) -> None:
    """Atomic: the folder is either restored whole or not created."""
    with _explained(f"Cannot restore {file} to {folder}"):
        if folder.exists() and any(folder.iterdir()):
            raise Conflict(f"{folder} is not empty. Move it aside, or choose another --data-dir.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            staged = Path(scratch, "data")
            staged.mkdir(0o700)
            try:
                _unpack(file, staged)
            except (BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
                raise Malformed(f"{file} is damaged, or is not a backup of Turnout: {error}") from None
            staged.replace(folder)


def _unpack(file: Path, folder: Path) -> None:
    with ZipFile(file) as archive:
        if json.loads(archive.read(MANIFEST))["format"] > FORMAT:
            raise Invalid(f"{file} is from a newer Turnout. Upgrade this one.")
        for name in {DATABASE, KEY_FILE} | {*DATABASES, *KEYS}.intersection(archive.namelist()):
            Path(archive.extract(name, folder)).chmod(0o600)


@contextmanager
def _at_one_instant(folder: Path) -> Iterator[tuple[dict[str, sqlite3.Connection], dict[str, bytes]]]:
    """Turnout's and Temporal's databases as a crash would leave them, so that runs can resume.

    Turnout's writers wait only while the snapshots are begun.
    """
    with ExitStack() as stack:
        databases = {
            name: stack.enter_context(closing(sqlite3.connect(folder / name, isolation_level=None)))
            for name in DATABASES
            if (folder / name).exists()
        }
        with closing(sqlite3.connect(folder / DATABASE, isolation_level=None, timeout=30)) as gate:
            gate.execute("BEGIN IMMEDIATE")
            for connection in databases.values():
                connection.execute("BEGIN")
                connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
            keys = {name: (folder / name).read_bytes() for name in KEYS if (folder / name).exists()}
        yield databases, keys


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise Unavailable(f"{what}: {getattr(error, 'strerror', None) or error}.") from error
