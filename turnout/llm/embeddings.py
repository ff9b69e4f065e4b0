import asyncio
import threading
import time
from concurrent.futures import Future

import structlog

from turnout.core.errors import TurnoutError
from turnout.core.fields import reveal
from turnout.core.settings import Settings
from turnout.llm.encoder import Encoder, load_encoder

RETRY_SECONDS = 300

log = structlog.get_logger(__name__)


class Embeddings:
    """The process's one encoder, loaded on first use. Whatever uses it must also work without it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loading: Future[Encoder] | None = None
        self._retry_at = float("inf")

    async def require(self) -> Encoder:
        return await asyncio.wrap_future(self._load())

    async def encoder(self) -> Encoder | None:
        """Waits for it to load. None if it cannot."""
        try:
            return await self.require()
        except TurnoutError:
            return None

    def if_ready(self) -> Encoder | None:
        """The encoder if it has loaded, without waiting for it."""
        loading = self._load()
        return loading.result() if loading.done() and not loading.exception() else None

    def _load(self) -> Future[Encoder]:
        if self._loading is None or time.monotonic() > self._retry_at:
            self._loading, self._retry_at = Future(), float("inf")
            self._loading.set_running_or_notify_cancel()  # a waiter who gives up must not cancel it
            # A daemon, so that a download never holds up Ctrl-C.
            threading.Thread(target=self._fill, args=[self._loading], daemon=True).start()
        return self._loading

    def _fill(self, loading: Future[Encoder]) -> None:
        settings = self._settings
        try:
            key = reveal(settings.encoder_api_key)
            loading.set_result(load_encoder(settings.encoder, url=settings.encoder_url, api_key=key))
        except Exception as error:
            log.warning("Carrying on without the encoder", because=str(error))
            self._retry_at = time.monotonic() + RETRY_SECONDS
            loading.set_exception(error)
