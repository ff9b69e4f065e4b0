"""A fair share of a worker for each workspace.

Temporal's fairness orders a queue, but cannot free the slot of an activity that hangs. So a worker takes
more tasks than it runs, and they wait for a slot here. One that would wait long goes back to its workflow.
"""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from weakref import WeakSet

from turnout.core.errors import Unavailable

MAX_WAITING = 100  # for each tenant
RESERVE = 0.25  # each tenant may have this share of the slots, even when all are taken
CEILING = 3  # times the slots, with all reserves
STUCK_SECONDS = 300

_in_this_process = WeakSet["Slots"]()


class NoSlot(Exception):
    """No slot came free in time. The activity has not started."""


class Slots:
    """One tenant alone may take them all. A slot that comes free goes to the tenant that holds the fewest."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._held = Counter[Hashable]()
        self._lines: dict[Hashable, deque[asyncio.Event]] = {}
        self._last_given_at = 0.0
        _in_this_process.add(self)

    @asynccontextmanager
    async def take(self, tenant: Hashable, timeout: float | None) -> AsyncIterator[None]:
        """With no `timeout`, it goes first in its tenant's queue and waits without limit."""
        line, given = self._lines.setdefault(tenant, deque()), asyncio.Event()
        if timeout is None:
            line.appendleft(given)
        elif len(line) < MAX_WAITING:
            line.append(given)
        else:
            raise NoSlot
        self._hand_out()
        try:
            try:
                async with asyncio.timeout(timeout):
                    await given.wait()
            except TimeoutError:
                raise NoSlot from None
            yield
        finally:
            if given.is_set():
                self._held -= Counter([tenant])
            else:
                line.remove(given)
            self._hand_out()

    def count(self, tenant: Hashable) -> int:
        """How many of its activities are running or waiting."""
        return self._held[tenant] + len(self._lines.get(tenant, ()))

    @property
    def is_stuck(self) -> bool:
        """No tenant can start anything, and that has been so for long."""
        is_full = self._held.total() >= self._number * CEILING
        return is_full and time.monotonic() - self._last_given_at > STUCK_SECONDS

    def _hand_out(self) -> None:
        while True:
            self._lines = {tenant: line for tenant, line in self._lines.items() if line}
            if not self._lines or not self._has_room_for(
                tenant := min(self._lines, key=self._held.__getitem__)
            ):
                return
            self._lines[tenant] = line = self._lines.pop(tenant)  # moved to the end, so that ties take turns
            self._held[tenant] += 1
            self._last_given_at = time.monotonic()
            line.popleft().set()

    def _has_room_for(self, tenant: Hashable) -> bool:
        is_within_reserve = self._held[tenant] < max(1, int(self._number * RESERVE))
        return self._held.total() < self._number * (CEILING if is_within_reserve else 1)


def require_slots() -> None:
    if any(slots.is_stuck for slots in _in_this_process):
        raise Unavailable(f"Every slot of this worker, reserves too, has been taken for {STUCK_SECONDS} s.")
