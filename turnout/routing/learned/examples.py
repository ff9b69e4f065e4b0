"""What the learned tier learns from, and which of it is kept."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from turnout.routing.alike import normalise
from turnout.routing.excerpts import is_brief

MAX_EXAMPLES = 20_000
MAX_TURNS = 2_500
_MAX_TOPICS = 30
_BETWEEN_TOPICS = re.compile(r"[,;:.]\s|[\n、，；]|\band\b")  # noqa: RUF001


class Source(StrEnum):
    """From the least trusted to the most. The tier's own answers are left out, or its errors would grow."""

    TOPIC = "topic"  # one item of a list in a description
    DESCRIPTION = "description"
    MODEL = "model"
    REVIEW = "review"  # an answer of the model's that an admin has confirmed or moved
    WRITTEN = "written"  # given with an agent, or imported
    CORRECTION = "correction"


_TRUST = {source: rank for rank, source in enumerate(Source)}

# How far the fit may stray from an example's label: the inverse of its weight.
NOISE = {
    Source.TOPIC: 0.7,
    Source.DESCRIPTION: 0.25,
    Source.MODEL: 0.2,
    Source.REVIEW: 0.02,
    Source.WRITTEN: 0.1,
    Source.CORRECTION: 0.02,
}


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    route: str | None
    """None: no route should take this message."""
    source: Source
    at: float = 0
    """When it was made, on any one clock. A description's time is when its route began to take traffic."""
    previous: str | None = None
    """Inside a conversation, the route that answered last. Such an example is called a turn."""
    reply: str = ""
    """The end of that answer."""

    @property
    def stays(self) -> bool:
        return self.previous is not None and self.route == self.previous

    @property
    def stands_alone(self) -> bool:
        """Whether the message would have this route outside its conversation too."""
        return not self.stays or (self.source == Source.CORRECTION and not is_brief(self.text))


def describe(route: str, name: str, description: str, *, at: float = 0) -> list[Example]:
    """The description and, if it is a list, each item: one vector for a dozen topics is close to none."""
    whole = Example(f"{name.replace('_', ' ')}: {description}".strip(": "), route, Source.DESCRIPTION, at)
    items = (item.strip(" \t\r-*•") for item in _BETWEEN_TOPICS.split(description))
    topics = list(dict.fromkeys(item for item in items if len(item) > 1))[:_MAX_TOPICS]
    return [whole, *(Example(topic, route, Source.TOPIC, at) for topic in topics if len(topics) > 2)]


def select(examples: Sequence[Example], limit: int = MAX_EXAMPLES) -> list[int]:
    """The positions of the examples that teach routes, in order.

    Of alike messages, the most trusted stays, and then the newest. Past the limit, descriptions and
    corrections stay, and the routes with the most examples lose their least trusted and oldest.
    """
    seen: set[str] = set()
    taken: Counter[str | None] = Counter()
    ranks: dict[int, int] = {}
    for row in _best_first(examples):
        example = examples[row]
        if example.source == Source.DESCRIPTION:
            ranks[row] = -1
        elif example.source == Source.TOPIC:
            ranks[row] = 1
        elif example.stands_alone and (text := normalise(example.text)) and text not in seen:
            seen.add(text)
            taken[example.route] += 1
            ranks[row] = 0 if example.source == Source.CORRECTION else taken[example.route]
    return sorted(sorted(ranks, key=ranks.__getitem__)[:limit])


def select_turns(examples: Sequence[Example]) -> list[int]:
    """The positions of the examples that teach when to stay. Repeats count, since "yes" is often said."""
    return sorted([row for row in _best_first(examples) if examples[row].previous][:MAX_TURNS])


def in_use(examples: Sequence[Example]) -> list[int]:
    """The positions of all that training uses."""
    return sorted({*select(examples), *select_turns(examples)})


def _best_first(examples: Sequence[Example]) -> list[int]:
    """Without the model's answers to turns that a person has decided."""
    decided = {_turn(each) for each in examples if each.previous and each.source != Source.MODEL}
    rows = (
        row
        for row, each in enumerate(examples)
        if not (each.previous and each.source == Source.MODEL and _turn(each) in decided)
    )
    return sorted(rows, key=lambda row: (_TRUST[examples[row].source], examples[row].at, row), reverse=True)


def _turn(example: Example) -> tuple[str, str | None]:
    return normalise(example.text), example.previous
