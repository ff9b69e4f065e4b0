"""When the learned tier answers, when the model does, and when to train again."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from turnout.llm.encoder import Vectors
from turnout.routing.learned.classifier import Classifier

LEAD_TO_ANSWER = 0.255
AUDIT_SHARE = 0.02
_GROWTH_TO_RETRAIN = 0.03
_MAX_WAIT_SECONDS = 900


class Action(StrEnum):
    """All but ANSWER mean: ask the model, and keep its answer as an example."""

    ANSWER = "answer"
    ABSTAIN = "abstain"
    PROBATION = "probation"
    AUDIT = "audit"  # it was sure: record whether the model agrees with `route`


@dataclass(frozen=True, slots=True)
class Advice:
    action: Action
    route: str | None
    """The best guess, whatever the action. None if there is nothing to guess from."""
    confidence: float
    reasoning: str
    """It quotes no example, since those are other people's messages."""


def decide(
    classifier: Classifier | None,
    text: str,
    vector: Vectors,
    *,
    routes: Mapping[str, str],
    audit_share: float = AUDIT_SHARE,
    chance: random.Random | None = None,
) -> Advice:
    """`routes` maps each route that exists now to its name, so changes count before the next training."""
    guess = classifier.predict(text, vector, among=routes) if classifier else None
    if not classifier or not guess:
        return Advice(Action.ABSTAIN, None, 0, "Nothing has been learned about these agents yet.")

    name = routes[guess.route]
    rival = "none of the agents" if guess.rival is None else routes[guess.rival]
    if guess.lead < LEAD_TO_ANSWER:
        action, reasoning = Action.ABSTAIN, f"The examples do not decide between {name} and {rival}."
    elif newcomer := min(routes.keys() - classifier.routes, default=guess.newcomer):
        action = Action.PROBATION
        reasoning = f"It looks like {name}, but {routes[newcomer]} has too few examples to be ruled out."
    else:
        action = Action.AUDIT if (chance or random).random() < audit_share else Action.ANSWER
        reasoning = (
            f"Learned from {classifier.size:,} examples: it is most like those of {name}, "
            f"which leads the next choice ({rival}) by {guess.lead:.2f}."
        )
    return Advice(action, guess.route, guess.confidence, reasoning)


def should_retrain(*, trained_on: int, new_answers: int, edits: int = 0, seconds_since: float = 0) -> bool:
    """`new_answers` are the model's, since the last training. `edits` are what people did since then:
    corrections, imports and changes to agents, whose effect they expect to see.
    """
    if edits:
        return True
    if seconds_since >= _MAX_WAIT_SECONDS:
        return new_answers > 0
    return new_answers > _GROWTH_TO_RETRAIN * trained_on
