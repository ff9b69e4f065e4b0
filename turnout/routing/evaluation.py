"""Measures the learned tier on labelled messages, with the training and the policy that serve requests."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from turnout.core.errors import Invalid
from turnout.llm.encoder import Encoder, Vectors
from turnout.routing import learned
from turnout.routing.datasets import DataSet
from turnout.routing.labelled import Labelled
from turnout.routing.learned import Action, Classifier, Example, Source

Progress = Callable[[str, int, int], None]
"""Is told the stage, how much of it is done, and its size."""

_TEXTS_A_STEP = 128


@dataclass(frozen=True, slots=True)
class Outcome:
    text: str
    expected: str | None
    route: str | None
    local: bool
    """Whether the learned tier answered."""
    confidence: float

    @property
    def right(self) -> bool:
        return self.route == self.expected

    @property
    def tier(self) -> Literal["learned", "llm"]:
        return "learned" if self.local else "llm"


def _silent(stage: str, done: int, total: int) -> None:
    pass


def held_out(
    encoder: Encoder, dataset: DataSet, *, each: int | None, progress: Progress = _silent
) -> list[Outcome]:
    """Train on `each` examples a route, or on all, then make the best guess for each test message."""
    descriptions, examples, messages = dataset.descriptions, dataset.examples(each), dataset.test
    if not messages:
        raise Invalid(
            "There are too few messages to hold any out. Give a route at least three different ones."
        )
    lessons = _described(descriptions) + [Example(one.text, one.route, Source.WRITTEN) for one in examples]
    vectors = _encode(encoder, [one.text for one in lessons] + [one.text for one in messages], progress)
    progress("Training", 0, 1)
    classifier = learned.train(lessons, vectors[: len(lessons)], encoder=encoder.identity)
    progress("Training", 1, 1)
    names = {route: route for route in descriptions}
    outcomes = []
    for message, vector in zip(messages, vectors[len(lessons) :], strict=True):
        advice = learned.decide(classifier, message.text, vector, routes=names, audit_share=0)
        answered = advice.action == Action.ANSWER
        outcomes.append(Outcome(message.text, message.route, advice.route, answered, advice.confidence))
        progress("Routing", len(outcomes), len(messages))
    return outcomes


def online(
    encoder: Encoder,
    dataset: DataSet,
    *,
    count: int,
    teacher_accuracy: float,
    seed: int = 0,
    progress: Progress = _silent,
) -> list[Outcome]:
    """Start from descriptions alone, and learn from a simulated model tier while messages arrive."""
    pool = dataset.everything
    if count > len(pool):
        raise Invalid(f"Cannot draw {count:,} messages: there are only {len(pool):,}.")
    messages = random.Random(seed).sample(pool, count)
    vectors = _encode(encoder, [message.text for message in messages], progress)
    workspace = SimulatedWorkspace(
        encoder,
        teacher_accuracy=teacher_accuracy,
        has_out_of_scope=any(message.route is None for message in pool),
        seed=seed,
    )
    workspace.add_routes(dataset.descriptions)
    outcomes = []
    for message, vector in zip(messages, vectors, strict=True):
        outcomes.append(workspace.route(message, vector))
        progress("Routing and learning", len(outcomes), count)
    return outcomes


class SimulatedWorkspace:
    """The learned tier before a model tier whose errors are uniformly random. Training takes no time."""

    def __init__(
        self, encoder: Encoder, *, teacher_accuracy: float, has_out_of_scope: bool, seed: int
    ) -> None:
        self._encoder = encoder
        self._teacher_accuracy = teacher_accuracy
        self._choices: list[str | None] = [None] if has_out_of_scope else []
        self._chance = random.Random(f"workspace {seed}")
        self._names: dict[str, str] = {}
        self._examples: list[Example] = []
        self._vectors: list[Vectors] = []
        self._classifier: Classifier | None = None
        self._new_answers = 0

    def add_routes(self, descriptions: dict[str, str]) -> None:
        described = _described(descriptions, at=len(self._examples))
        self._examples += described
        self._vectors += list(self._encoder.encode([example.text for example in described]))
        self._names |= {route: route for route in descriptions}
        self._choices += descriptions
        self._retrain_if_due(edits=len(descriptions))

    def route(self, message: Labelled, vector: Vectors) -> Outcome:
        advice = learned.decide(
            self._classifier, message.text, vector, routes=self._names, chance=self._chance
        )
        if advice.action == Action.ANSWER:
            return Outcome(message.text, message.route, advice.route, True, advice.confidence)
        answer = self._teach(message.route)
        self._examples.append(Example(message.text, answer, Source.MODEL, at=len(self._examples)))
        self._vectors.append(vector)
        self._new_answers += 1
        self._retrain_if_due()
        return Outcome(message.text, message.route, answer, False, advice.confidence)

    def _teach(self, right: str | None) -> str | None:
        if self._chance.random() < self._teacher_accuracy:
            return right
        return self._chance.choice([choice for choice in self._choices if choice != right] or [None])

    def _retrain_if_due(self, edits: int = 0) -> None:
        trained_on = self._classifier.size if self._classifier else 0
        if learned.should_retrain(trained_on=trained_on, new_answers=self._new_answers, edits=edits):
            vectors = np.array(self._vectors)
            self._classifier = learned.train(self._examples, vectors, encoder=self._encoder.identity)
            self._new_answers = 0


def share(hits: Sequence[bool]) -> float | None:
    return sum(hits) / len(hits) if hits else None


def held_out_figures(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    in_scope = [one for one in outcomes if one.expected is not None]
    return {
        "accuracy": share([one.right for one in in_scope]),
        "answered": share([one.local for one in in_scope]),
        "precision": share([one.right for one in outcomes if one.local]),
        "out_of_scope_declined": share([not one.local for one in outcomes if one.expected is None]),
    }


def online_figures(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    return {
        "calls_avoided": share([one.local for one in outcomes]),
        "calls_avoided_at_end": share([one.local for one in outcomes[len(outcomes) * 4 // 5 :]]),
        "precision": share([one.right for one in outcomes if one.local]),
        "accuracy_all_tiers": share([one.right for one in outcomes]),
    }


def confusions(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    """The mistakes, grouped by the expected and the chosen route, the most common first."""
    groups: dict[tuple[str | None, str | None], list[Outcome]] = {}
    for one in outcomes:
        if not one.right:
            groups.setdefault((one.expected, one.route), []).append(one)
    return sorted(groups.values(), key=len, reverse=True)


def _described(descriptions: dict[str, str], at: float = 0) -> list[Example]:
    return [
        one for route, text in descriptions.items() for one in learned.describe(route, route, text, at=at)
    ]


def _encode(encoder: Encoder, texts: Sequence[str], progress: Progress) -> Vectors:
    vectors = np.empty((len(texts), encoder.dimensions), np.float32)
    for start in range(0, len(texts), _TEXTS_A_STEP):
        progress("Encoding", start, len(texts))
        rows = slice(start, start + _TEXTS_A_STEP)
        vectors[rows] = encoder.encode(texts[rows])
    progress("Encoding", len(texts), len(texts))
    return vectors
