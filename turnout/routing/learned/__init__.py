"""The learned tier: a classifier for each workspace, trained on the model's answers and on corrections."""

from turnout.routing.learned.classifier import Classifier, Prediction
from turnout.routing.learned.examples import MAX_EXAMPLES, Example, Source, describe, select
from turnout.routing.learned.policy import AUDIT_SHARE, Action, Advice, decide, should_retrain
from turnout.routing.learned.training import train

__all__ = [
    "AUDIT_SHARE",
    "MAX_EXAMPLES",
    "Action",
    "Advice",
    "Classifier",
    "Example",
    "Prediction",
    "Source",
    "decide",
    "describe",
    "select",
    "should_retrain",
    "train",
]
