"""When the learned tier answers, when the model does, and when to train again."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from turnout.llm.encoder import Vectors
from turnout.routing.learned.classifier import Classifier, Prediction, confidence
from turnout.routing.learned.turns import Exchange

LEAD_TO_ANSWER = 0.255
AUDIT_SHARE = 0.02
_SUPPORT_TO_STAY = 0.4
_PULL = 1.5  # how much another route's lead counts against staying
_OPENS_BELOW = -0.05
_HOLD = 0.6  # above that, how much the likeness to turns that stayed adds to the lead that a move needs
_LEAD_TO_DOUBT = 0.1
_TURNS_FOR_CARE = 20
_GROWTH_TO_RETRAIN = 0.03
_MAX_WAIT_SECONDS = 900


class Action(StrEnum):
    """All but ANSWER mean: ask the model, and keep its answer as an example."""

    ANSWER = "answer"
    ABSTAIN = "abstain"
    PROBATION = "probation"
    AUDIT = "audit"  # it was sure: record whether the model agrees with `route`


class Turn(StrEnum):
    """Only a message that starts a new subject can be routed without its context, as the cache does."""

    OPENS = "opens"
    STAYS = "stays"
    UNSURE = "unsure"


@dataclass(frozen=True, slots=True)
class Advice:
    action: Action
    route: str | None
    """The best guess, whatever the action. None if there is nothing to guess from."""
    confidence: float
    reasoning: str
    """It quotes no example, since those are other people's messages."""
    turn: Turn
    scores: Mapping[str | None, float] = field(default_factory=dict)

    def doubts(self, route: str) -> bool:
        """Whether the examples contradict the model's choice, which later turns would inherit."""
        return route in self.scores and self.scores[self.route] - self.scores[route] > _LEAD_TO_DOUBT


def decide(
    classifier: Classifier | None,
    text: str,
    vector: Vectors,
    *,
    routes: Mapping[str, str],
    after: Exchange | None = None,
    audit_share: float = AUDIT_SHARE,
    chance: random.Random | None = None,
) -> Advice:
    """`routes` maps each route that exists now to its name, so changes count before the next training."""
    guess = classifier.predict(text, vector, among=routes) if classifier else None
    if not classifier or not guess:
        reasoning = "Nothing has been learned about these agents yet."
        return Advice(Action.ABSTAIN, None, 0, reasoning, Turn.UNSURE if after else Turn.OPENS)

    def sure() -> Action:
        return Action.AUDIT if (chance or random).random() < audit_share else Action.ANSWER

    name, opening = routes[guess.route], ""
    if after:
        last = routes[after.route]
        staying = classifier.turns.staying(text, vector, after) if classifier.turns else 0
        support = staying - _PULL * _behind(guess, after.route)
        if support >= _SUPPORT_TO_STAY and not after.doubted:
            like = "earlier turns that stayed" if 2 * staying > support else "that agent's examples"
            reasoning = f"The conversation stays with {last}: the message is like {like}."
            return Advice(sure(), after.route, confidence(support), reasoning, Turn.STAYS, guess.scores)
        if staying > _OPENS_BELOW and guess.lead < LEAD_TO_ANSWER + _HOLD * (staying - _OPENS_BELOW):
            reasoning = (
                f"The choice of {last} for the last message was in doubt."
                if after.doubted
                else f"Earlier conversations do not tell whether it stays with {last}."
            )
            return Advice(Action.ABSTAIN, guess.route, 0, reasoning, Turn.UNSURE, guess.scores)
        opening = "" if guess.route == after.route else f"It moves on from {last}. "

    # In conversations, later turns inherit a mistake, so a close decision is worth a model call.
    takes_care = classifier.turns and classifier.turns.size >= _TURNS_FOR_CARE
    rival = "none of the agents" if guess.rival is None else routes[guess.rival]
    if guess.lead < LEAD_TO_ANSWER:
        action, reasoning = Action.ABSTAIN, f"The examples do not decide between {name} and {rival}."
    elif newcomer := min(routes.keys() - classifier.routes, default=guess.newcomer):
        action = Action.PROBATION
        reasoning = f"It looks like {name}, but {routes[newcomer]} has too few examples to be ruled out."
    elif guess.neighbour and takes_care and not (after and guess.neighbour == after.route):
        action = Action.PROBATION
        reasoning = f"It looks like {name}, but too few examples tell it from {routes[guess.neighbour]}."
    else:
        action = sure()
        reasoning = (
            f"Learned from {classifier.size:,} examples: it is most like those of {name}, "
            f"which leads the next choice ({rival}) by {guess.lead:.2f}."
        )
    return Advice(action, guess.route, confidence(guess.lead), opening + reasoning, Turn.OPENS, guess.scores)


def _behind(guess: Prediction, route: str) -> float:
    """How far a route's score is below the best of the others. Negative if it leads."""
    return max(score for other, score in guess.scores.items() if other != route) - guess.scores.get(route, 0)


def should_retrain(*, trained_on: int, new_answers: int, edits: int = 0, seconds_since: float = 0) -> bool:
    """`new_answers` are the model's, since the last training. `edits` are what people did since then:
    corrections, imports and changes to agents, whose effect they expect to see.
    """
    if edits:
        return True
    if seconds_since >= _MAX_WAIT_SECONDS:
        return new_answers > 0
    return new_answers > _GROWTH_TO_RETRAIN * trained_on
