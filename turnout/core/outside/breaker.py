from contextlib import AbstractAsyncContextManager
from typing import Protocol


class Breaker(Protocol):
    """A circuit breaker: pauses a stored connection that keeps failing, or has asked for a wait."""

    def call(self) -> AbstractAsyncContextManager[None]:
        """Raises `Paused` instead of entering, during a pause. An `Unavailable` from the block is counted."""
