"""What the learned tier learns from, and which of it is kept."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from turnout.routing.alike import normalise

MAX_EXAMPLES = 20_000
_MAX_TOPICS = 30
_BETWEEN_TOPICS = re.compile(r"[,;:.]\s|[\n、，；]|\band\b")  # noqa: RUF001


class Source(StrEnum):
    """From the least trusted to the most. The tier's own answers are no source: errors would feed on them."""

    TOPIC = "topic"  # one item of a list in a description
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


def describe(route: str, name: str, description: str, *, at: float = 0) -> list[Example]:
    """The description and, if it is a list, each item: one vector for a dozen topics is close to none."""
    whole = Example(f"{name.replace('_', ' ')}: {description}".strip(": "), route, Source.DESCRIPTION, at)
    items = (item.strip(" \t\r-*•") for item in _BETWEEN_TOPICS.split(description))
    topics = list(dict.fromkeys(item for item in items if len(item) > 1))[:_MAX_TOPICS]
    return [whole, *(Example(topic, route, Source.TOPIC, at) for topic in topics if len(topics) > 2)]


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
        elif example.source == Source.TOPIC:
            turns[row] = 1
        elif (text := normalise(example.text)) and text not in seen:
            seen.add(text)
            taken[example.route] += 1
            turns[row] = 0 if example.source == Source.CORRECTION else taken[example.route]
    return sorted(sorted(turns, key=turns.__getitem__)[:limit])
