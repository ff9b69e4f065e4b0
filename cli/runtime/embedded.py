"""A data folder: SQLite, an encryption key, and the Temporal and Redis that one process runs in it."""

import asyncio
import json
import os
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import SecretStr

from cli.runtime.servers import RedisServer, TemporalServer
from turnout.core.errors import Conflict, NotConfigured, NotFound
from turnout.core.fields import reveal
from turnout.core.settings import Settings
from worker.workers import in_background

TEMPORAL_PORT = 7233
TEMPORAL_UI_PORT = 8233

KEY_FILE = "encryption.key"
DATABASE = "turnout.db"


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._key = self.secret(KEY_FILE)
        except OSError as error:
            raise NotConfigured(f"{self.path} cannot be the data folder: {error.strerror}.") from error
        self._lock = FileLock(self.path / "turnout.lock")
        self._addresses = self.path / "running.json"

    def secret(self, name: str, prefix: str = "") -> str:
        """Made once, and readable by the owner alone."""
        file = self.path / name
        with FileLock(self.path / "secrets.lock"):
            if not file.exists():
                _write_privately(file, prefix + secrets.token_urlsafe(32))
        return file.read_text().strip()

    def settings(self, given: Settings) -> Settings:
        """The settings of whoever works on this folder. Its servers are `turnout dev`'s, if that runs."""
        keys = ",".join(filter(None, [reveal(given.encryption_keys), self._key]))
        own: dict[str, object] = {
            "data_dir": self.path,
            "database_url": SecretStr(f"sqlite:///{self.path / DATABASE}"),
            "encryption_keys": SecretStr(keys),
            "redis_url": None,
            "temporal_namespace": "default",
            "temporal_ui_url": None,
            "temporal_api_key": None,
            "temporal_tls": False,
        }
        if "shutdown_seconds" not in given.model_fields_set:
            own["shutdown_seconds"] = 1  # somebody is waiting at Ctrl-C, and the next start resumes the work
        allowed = {name: True for name in Settings.PERMISSIONS if name not in given.model_fields_set}
        return _at(given.model_copy(update=own | allowed), self._served_at())

    @property
    def is_served(self) -> bool:
        return bool(self._served_at())

    @property
    def is_busy(self) -> bool:
        try:
            with self._lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    @asynccontextmanager
    async def servers(self, given: Settings) -> AsyncIterator[Settings]:
        """Run Temporal and Redis for the length of the block."""
        async with AsyncExitStack() as stack:
            stack.enter_context(self._alone())
            temporal = TemporalServer(self.path / "temporal", port=TEMPORAL_PORT, ui_port=TEMPORAL_UI_PORT)
            redis = RedisServer(self.path / "redis")
            starts = map(stack.enter_async_context, (temporal, redis))
            for outcome in await asyncio.gather(*starts, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome
            await stack.enter_async_context(in_background(temporal.keep_running(), redis.keep_running()))
            addresses = {
                "temporal_address": temporal.address,
                "temporal_ui_url": temporal.ui_url,
                "redis_url": redis.url,
            }
            yield _at(self.settings(given), addresses)

    @contextmanager
    def shared(self, settings: Settings) -> Iterator[None]:
        """Let other commands use the running servers."""
        addresses = settings.model_dump(include={"temporal_address", "temporal_ui_url"})
        _write_privately(self._addresses, json.dumps(addresses | {"redis_url": reveal(settings.redis_url)}))
        try:
            yield
        finally:
            self._addresses.unlink(missing_ok=True)

    @contextmanager
    def new_key(self) -> Iterator[None]:
        """Put a new key first. The older ones are removed once the block has re-encrypted everything."""
        with self._alone():
            new = secrets.token_urlsafe(32)
            self._key = f"{new},{self._key}"
            _write_privately(self.path / KEY_FILE, self._key)
            yield
            self._key = new
            _write_privately(self.path / KEY_FILE, self._key)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        try:
            held = self._lock.acquire(timeout=1)
        except Timeout:
            raise Conflict(
                f"Another Turnout is running in {self.path}. Stop it, or choose another --data-dir."
            ) from None
        with held:
            self._addresses.unlink(missing_ok=True)
            yield

    def _served_at(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._addresses.read_text())) if self.is_busy else {}
        except FileNotFoundError:
            return {}


def existing(path: Path) -> Path:
    """For commands to which a mistyped folder must not look like an empty one."""
    if not (path.expanduser() / DATABASE).is_file():
        raise NotFound(f"{path} is not a data folder: it has no {DATABASE}.")
    return path.expanduser().absolute()


def _at(settings: Settings, addresses: dict[str, Any]) -> Settings:
    secret = {"redis_url": SecretStr(addresses["redis_url"])} if addresses else {}
    return settings.model_copy(update=addresses | secret)


def _write_privately(file: Path, text: str) -> None:
    partial = file.with_suffix(".partial")
    with open(partial, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())  # a power cut must not lose the key and keep the data that it encrypts
    partial.replace(file)
