"""The learned tier: a classifier for each workspace, trained on the model's answers and on corrections."""

from turnout.routing.learned.classifier import Classifier, Prediction
from turnout.routing.learned.examples import (
    MAX_EXAMPLES,
    Example,
    Source,
    describe,
    in_use,
    select,
)
from turnout.routing.learned.policy import AUDIT_SHARE, Action, Advice, Turn, decide, should_retrain
from turnout.routing.learned.suspects import Suspect, find_suspects
from turnout.routing.learned.training import train
from turnout.routing.learned.turns import Exchange

__all__ = [
    "AUDIT_SHARE",
    "MAX_EXAMPLES",
    "Action",
    "Advice",
    "Classifier",
    "Example",
    "Exchange",
    "Prediction",
    "Source",
    "Suspect",
    "Turn",
    "decide",
    "describe",
    "find_suspects",
    "in_use",
    "select",
    "should_retrain",
    "train",
]
