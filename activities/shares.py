"""A fair share of a worker for each workspace.

Temporal's fairness orders a queue, but cannot free the slot of an activity that hangs. So a worker takes
more tasks than it runs, and they wait for a slot here. One that would wait long goes back to its workflow.
"""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

MAX_WAITING = 100  # for each tenant
RESERVE = 0.25  # each tenant may have this share of the slots, even when all are taken
CEILING = 3  # times the slots, with all reserves


class NoSlot(Exception):
    """No slot came free in time. The activity has not started."""


class Slots:
    """One tenant alone may take them all. A slot that comes free goes to the tenant that holds the fewest."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._held = Counter[Hashable]()
        self._lines: dict[Hashable, deque[asyncio.Event]] = {}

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

    def _hand_out(self) -> None:
        while True:
            self._lines = {tenant: line for tenant, line in self._lines.items() if line}
            if not self._lines or not self._has_room_for(
                tenant := min(self._lines, key=self._held.__getitem__)
            ):
                return
            self._lines[tenant] = line = self._lines.pop(tenant)  # moved to the end, so that ties take turns
            self._held[tenant] += 1
            line.popleft().set()

    def _has_room_for(self, tenant: Hashable) -> bool:
        is_within_reserve = self._held[tenant] < max(1, int(self._number * RESERVE))
        return self._held.total() < self._number * (CEILING if is_within_reserve else 1)
