"""Measures the learned tier on labelled messages, with the training and the policy that serve requests."""

import asyncio
import random
from collections.abc import Callable, Sequence

import numpy as np

from turnout.core.errors import Invalid
from turnout.core.payloads import Tier
from turnout.llm.encoder import Encoder, Vectors
from turnout.routing import learned
from turnout.routing.datasets import Conversations, DataSet
from turnout.routing.labelled import Labelled
from turnout.routing.learned import Action, Example, Source
from turnout.routing.simulation import Outcome, SimulatedWorkspace

Progress = Callable[[str, int, int], None]
"""Is told the stage, how much of it is done, and its size."""

_TEXTS_A_STEP = 128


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
    lessons = [one for route, text in descriptions.items() for one in learned.describe(route, route, text)]
    lessons += [Example(one.text, one.route, Source.WRITTEN) for one in examples]
    vectors = _encode(encoder, [one.text for one in lessons] + [one.text for one in messages], progress)
    progress("Training", 0, 1)
    classifier = learned.train(lessons, vectors[: len(lessons)], encoder=encoder.identity)
    progress("Training", 1, 1)
    names = {route: route for route in descriptions}
    outcomes = []
    for message, vector in zip(messages, vectors[len(lessons) :], strict=True):
        advice = learned.decide(classifier, message.text, vector, routes=names, audit_share=0)
        tier: Tier = "learned" if advice.action == Action.ANSWER else "llm"
        outcomes.append(Outcome(message.text, message.route, advice.route, tier, advice.confidence))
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
    workspace = SimulatedWorkspace.taught_at_random(encoder, pool, teacher_accuracy, seed, in_chat=False)
    workspace.add_routes(dataset.descriptions)
    return play(workspace, [[message] for message in messages], progress)


def conversations(
    encoder: Encoder,
    dataset: Conversations,
    *,
    teacher_accuracy: float,
    seed: int = 0,
    progress: Progress = _silent,
) -> list[Outcome]:
    """Play them in order, from descriptions alone, and learn from a simulated model tier."""
    workspace = SimulatedWorkspace.taught_at_random(encoder, dataset.turns, teacher_accuracy, seed)
    workspace.add_routes(dataset.descriptions)
    return play(workspace, dataset.conversations, progress)


def play(
    workspace: SimulatedWorkspace, played: Sequence[Sequence[Labelled]], progress: Progress = _silent
) -> list[Outcome]:
    total = sum(map(len, played))
    outcomes: list[Outcome] = []
    with asyncio.Runner() as runner:
        for turns in played:
            outcomes += runner.run(workspace.play(turns))
            progress("Routing and learning", len(outcomes), total)
    return outcomes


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


def conversation_figures(outcomes: Sequence[Outcome], dataset: Conversations) -> dict[str, float | None]:
    changes = [
        place > 0 and turn.route != conversation[place - 1].route
        for conversation in dataset.conversations
        for place, turn in enumerate(conversation)
    ]
    followed = [one.right for one, is_change in zip(outcomes, changes, strict=True) if is_change]
    return online_figures(outcomes) | {"changes_of_subject": share(followed)}


def confusions(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    """The mistakes, grouped by the expected and the chosen route, the most common first."""
    groups: dict[tuple[str | None, str | None], list[Outcome]] = {}
    for one in outcomes:
        if not one.right:
            groups.setdefault((one.expected, one.route), []).append(one)
    return sorted(groups.values(), key=len, reverse=True)


def _encode(encoder: Encoder, texts: Sequence[str], progress: Progress) -> Vectors:
    vectors = np.empty((len(texts), encoder.dimensions), np.float32)
    for start in range(0, len(texts), _TEXTS_A_STEP):
        progress("Encoding", start, len(texts))
        rows = slice(start, start + _TEXTS_A_STEP)
        vectors[rows] = encoder.encode(texts[rows])
    progress("Encoding", len(texts), len(texts))
    return vectors
