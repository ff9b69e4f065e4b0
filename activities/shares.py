"""A fair share of a worker for each workspace.

Temporal's fairness orders a queue, but takes no place back from an activity that hangs. So a worker takes
more tasks than it runs, and they wait for a place here. One that would wait long goes back to its workflow.
"""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

WAITING_ROOM = 100  # for each party
RESERVE = 0.25  # each party may have this share of the places, even when all are taken
CEILING = 3  # times the places, with all reserves


class NoPlace(Exception):
    """The work has not begun."""


class Places:
    """One party alone may take them all. A place that comes free goes to the party that holds the fewest."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._held = Counter[Hashable]()
        self._lines: dict[Hashable, deque[asyncio.Event]] = {}

    @asynccontextmanager
    async def take(self, party: Hashable, patience: float | None) -> AsyncIterator[None]:
        """With no `patience` it goes first in its party's line, and waits for as long as that takes."""
        line, given = self._lines.setdefault(party, deque()), asyncio.Event()
        if patience is None:
            line.appendleft(given)
        elif len(line) < WAITING_ROOM:
            line.append(given)
        else:
            raise NoPlace
        self._hand_out()
        try:
            try:
                async with asyncio.timeout(patience):
                    await given.wait()
            except TimeoutError:
                raise NoPlace from None
            yield
        finally:
            if given.is_set():
                self._held -= Counter([party])
            else:
                line.remove(given)
            self._hand_out()

    def count(self, party: Hashable) -> int:
        """What it has running or waiting."""
        return self._held[party] + len(self._lines.get(party, ()))

    def _hand_out(self) -> None:
        while True:
            self._lines = {party: line for party, line in self._lines.items() if line}
            if not self._lines or not self._has_room_for(
                party := min(self._lines, key=self._held.__getitem__)
            ):
                return
            self._lines[party] = line = self._lines.pop(party)  # last among equals, next time
            self._held[party] += 1
            line.popleft().set()

    def _has_room_for(self, party: Hashable) -> bool:
        is_owed = self._held[party] < max(1, int(self._number * RESERVE))
        return self._held.total() < self._number * (CEILING if is_owed else 1)
