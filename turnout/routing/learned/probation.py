"""A new route among settled ones would lose its messages to their confident answers.

So while it has few examples, messages near it go to the model, whose answers become its examples.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turnout.routing.learned.examples import Example, Source
from turnout.routing.learned.similarity import Matrix

Mask = NDArray[np.bool_]

ENOUGH_EXAMPLES = 30
ENOUGH_CHANCES = 200
_SHARE_OF_USUAL = 0.5
_SETTLED = 5
_NEAR = 0.8


@dataclass(frozen=True)
class Review:
    on_probation: list[int]
    outdated: Mask
    """Answers near a route that the model gave before it could choose that route."""
    sheltered: Mask
    """The first answers for a late route, which the older ones are bound to contradict."""


def is_near(to_newcomer: Matrix, to_description: Matrix) -> Mask:
    """Compares two cosines, since no fixed one carries over between workspaces.

    The first is to the newcomer's closest example. The second is to the description of the route that
    would get the message: its examples would outvote any newcomer.
    """
    return np.asarray(to_newcomer >= _NEAR * to_description)


def review(examples: Sequence[Example], vectors: Matrix, labels: NDArray[np.integer], routes: int) -> Review:
    times = np.array([example.at for example in examples])
    described = np.array([example.source == Source.DESCRIPTION for example in examples])
    answers = np.array([example.source == Source.MODEL for example in examples])
    outdated, sheltered = np.zeros_like(answers), np.zeros_like(answers)
    counts = np.bincount(labels[~described], minlength=routes + 1)[:routes]
    to_description = np.zeros(len(examples), np.float32)
    for row in np.flatnonzero(described):
        own = labels == labels[row]
        to_description[own] = np.maximum(to_description[own], vectors[own] @ vectors[row])

    on_probation = []
    for route in range(routes):
        own = labels == route
        since = times[own & described].min() if (own & described).any() else -np.inf
        usual = np.median(np.delete(counts, route)) if routes > 1 else 0
        is_young = usual >= _SETTLED and counts[route] < min(ENOUGH_EXAMPLES, _SHARE_OF_USUAL * usual)
        if not is_young:
            continue
        near = answers & ~own & is_near((vectors @ vectors[own].T).max(axis=1), to_description)
        # A route that nobody wants must not send its neighbours' messages to the model for ever.
        if (near & (times >= since)).sum() < ENOUGH_CHANCES:
            on_probation.append(route)
    return Review(on_probation, outdated, sheltered)
