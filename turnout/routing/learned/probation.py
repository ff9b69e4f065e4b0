"""A new route would lose its messages to the confident answers of established ones.

So while it has few examples, messages near it go to the model, whose answers become its examples.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turnout.routing.learned.examples import Example, Source
from turnout.routing.learned.similarity import Matrix

Mask = NDArray[np.bool_]

ENOUGH_EXAMPLES = 25
ENOUGH_CHANCES = 100
_SHARE_OF_USUAL = 0.25
_SETTLED = 8
_NEAR_BY_EXAMPLE = 0.7
_NEAR_BY_DESCRIPTION = 0.8
_BLOCK = 256


class Closeness(NamedTuple):
    """Of a message, or of each of several, to one route, as cosines."""

    to_example: Matrix
    to_description: Matrix


def closeness(cosines: Matrix, described: Mask) -> Closeness:
    """The last axis of `cosines` runs over a route's examples, and `described` marks its description."""
    return Closeness(cosines.max(axis=-1), cosines[..., described].max(axis=-1, initial=0))


def is_near(newcomer: Closeness, holder: Closeness) -> Mask:
    """Measured against the route that would get the message, since no fixed cosine suits every workspace."""
    by_description = newcomer.to_description > _NEAR_BY_DESCRIPTION * holder.to_description
    return np.asarray(
        (newcomer.to_example >= _NEAR_BY_EXAMPLE * holder.to_example)
        | (by_description & (holder.to_description > 0))
    )


class History:
    """Each route's age and number of examples. The label after the last route's means out of scope."""

    def __init__(
        self, examples: Sequence[Example], vectors: Matrix, labels: NDArray[np.integer], routes: int
    ) -> None:
        self._vectors, self._labels, self._routes = vectors, labels, routes
        self._times = np.array([example.at for example in examples])
        sources = np.array([example.source.value for example in examples])
        self.described: Mask = sources == Source.DESCRIPTION.value
        self.answers: Mask = sources == Source.MODEL.value
        self._messages: Mask = ~self.described & (sources != Source.TOPIC.value)
        self._arrivals = np.full(routes + 1, -np.inf)
        np.maximum.at(self._arrivals, labels[self.described], self._times[self.described])

    def on_probation(self) -> list[int]:
        """While all routes are new, none is: they compete on equal terms."""
        counts = np.bincount(self._labels[self._messages], minlength=self._routes)[: self._routes]
        # The mean of the routes in use: a batch of new routes must not lower it.
        usual = counts.sum() / max(np.count_nonzero(counts), 1)
        if usual < _SETTLED:
            return []
        has_arrived = np.isfinite(self._arrivals[: self._routes])  # else it has always been there
        young = np.flatnonzero(
            has_arrived & (counts < min(ENOUGH_EXAMPLES, _SHARE_OF_USUAL * usual))
        ).tolist()
        # A route that gets no messages must not send its neighbours' to the model for ever.
        return [route for route, missed in self._missed_chances(young).items() if missed < ENOUGH_CHANCES]

    def outdated(self) -> Mask:
        """The model's answers from before a route came, to messages that now look like that route's."""
        outdated = np.zeros_like(self.answers)
        epochs = np.searchsorted(np.sort(self._arrivals), self._times, side="right")
        old = np.flatnonzero(self.answers & (self._times < self._arrivals.max()))
        for start in range(0, len(old), _BLOCK):
            rows = old[start : start + _BLOCK]
            cosines = self._vectors[rows] @ self._vectors.T
            # Other answers from before the route existed have the same flaw, so they are ignored.
            cosines[self.answers & (epochs <= epochs[rows, None])] = -1
            nearest = self._labels[cosines.argmax(axis=1)]
            outdated[rows] = (nearest != self._labels[rows]) & (self._arrivals[nearest] > self._times[rows])
        return outdated

    def _missed_chances(self, young: list[int]) -> dict[int, int]:
        """For each route, the messages near it that the model has given to others since it came."""
        missed = dict.fromkeys(young, 0)
        answers = np.flatnonzero(self.answers)
        members = {route: np.flatnonzero(self._labels == route) for route in young}
        for start in range(0, len(answers) if young else 0, _BLOCK):
            rows = answers[start : start + _BLOCK]
            cosines = self._vectors[rows] @ self._vectors.T
            cosines[np.arange(len(rows)), rows] = -1
            holder = closeness(np.where(self._labels == self._labels[rows, None], cosines, 0), self.described)
            for route, own in members.items():
                lost = (self._labels[rows] != route) & (self._times[rows] >= self._arrivals[route])
                near = is_near(closeness(cosines[:, own], self.described[own]), holder)
                missed[route] += int((lost & near).sum())
        return missed
