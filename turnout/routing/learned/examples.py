"""What the learned tier learns from, and which of it is kept."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from turnout.routing.alike import normalise

MAX_EXAMPLES = 20_000


class Source(StrEnum):
    """From the least trusted to the most. The tier's own answers are no source: errors would feed on them."""

    DESCRIPTION = "description"
    MODEL = "model"
    WRITTEN = "written"  # given with an agent, or imported
    CORRECTION = "correction"


_TRUST = {source: rank for rank, source in enumerate(Source)}


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    route: str | None
    """None: no route should take this message."""
    source: Source
    at: float = 0
    """When it was made, on any one clock. A description's time is when its route began to take traffic."""


def describe(route: str, name: str, description: str, *, at: float = 0) -> Example:
    return Example(f"{name.replace('_', ' ')}: {description}".strip(": "), route, Source.DESCRIPTION, at)


def select(examples: Sequence[Example], limit: int = MAX_EXAMPLES) -> list[int]:
    """The positions of the examples that training uses, in order.

    Of alike messages, the most trusted stays, and then the newest. Past the limit, descriptions and
    corrections stay, and the routes with the most examples lose their least trusted and oldest.
    """
    best_first = sorted(
        range(len(examples)), key=lambda row: (_TRUST[examples[row].source], examples[row].at, row)
    )[::-1]
    seen: set[str] = set()
    taken: Counter[str | None] = Counter()
    turns: dict[int, int] = {}
    for row in best_first:
        example = examples[row]
        if example.source == Source.DESCRIPTION:
            turns[row] = -1
        elif (text := normalise(example.text)) and text not in seen:
            seen.add(text)
            taken[example.route] += 1
            turns[row] = 0 if example.source == Source.CORRECTION else taken[example.route]
    return sorted(sorted(turns, key=turns.__getitem__)[:limit])
