"""Whether a message stays with the agent that answered last, or opens a subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from turnout.llm.encoder import Vectors
from turnout.routing.learned.examples import Example, Source
from turnout.routing.learned.ridge import Direct
from turnout.routing.learned.similarity import (
    Matrix,
    Texts,
    add_by_spelling,
    by_meaning,
    by_spelling,
    spellings,
    spellings_of,
)

# Stored classifiers depend on these three. The weight gives the reply a tenth of the likeness.
_REPLY_WEIGHT = 0.35
# "Find me a hotel" stays with Hotels and leaves Flights, so turns after the same agent are more alike.
_SAME_AGENT, _OTHER_AGENT = 0.9, 0.63

_MODEL_NOISE, _PERSON_NOISE, _SLIP_NOISE = 0.3, 0.1, 5.0
_SLIP = 0.4


@dataclass(frozen=True, slots=True)
class Exchange:
    """What came before a message."""

    route: str
    reply: str
    doubted: bool = False
    """The examples contradicted `route` when it was chosen."""


@dataclass(frozen=True)
class TurnClassifier:
    """Replies are compared by spelling alone: encoding one would double the time of a decision."""

    messages: Texts
    replies: csr_array
    previous: NDArray[np.str_]
    weights: Matrix

    @property
    def size(self) -> int:
        return len(self.weights)

    def staying(self, text: str, vector: Vectors, after: Exchange) -> float:
        """About 1 among turns that stayed, -1 among those that moved on, and 0 far from both."""
        likeness = by_meaning(self.messages.vectors @ vector) + by_spelling(self.messages.spellings, text)
        likeness *= _message_share(self.previous == after.route)
        likeness += _REPLY_WEIGHT * by_spelling(self.replies, after.reply)
        return float(likeness @ self.weights)

    def arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            "turn_vectors": self.messages.vectors.astype(np.float16),
            "turn_previous": self.previous,
            "turn_weights": self.weights,
        }
        for name, spelled in (("turn", self.messages.spellings), ("reply", self.replies)):
            arrays[f"{name}_buckets"] = spelled.indices.astype(np.uint16)
            arrays[f"{name}_bucket_counts"] = np.diff(spelled.indptr)
        return arrays

    @classmethod
    def from_arrays(cls, stored: Mapping[str, NDArray[Any]]) -> Self | None:
        if "turn_weights" not in stored:
            return None
        spelled, replies = (
            spellings(stored[f"{name}_buckets"], stored[f"{name}_bucket_counts"])
            for name in ("turn", "reply")
        )
        messages = Texts(stored["turn_vectors"].astype(np.float32), spelled)
        return cls(messages, replies, stored["turn_previous"], stored["turn_weights"])


def train_turns(turns: Sequence[Example], vectors: Vectors) -> tuple[TurnClassifier, NDArray[np.bool_]]:
    """Also marks the model's likely mistakes: turns that it moved, although those like them stayed."""
    messages = Texts.of([turn.text for turn in turns], vectors)
    replies = spellings_of(turn.reply for turn in turns)
    previous = np.array([turn.previous for turn in turns], np.str_)
    likeness = messages.likeness()
    likeness *= _message_share(previous[:, None] == previous)
    add_by_spelling(likeness, replies * _REPLY_WEIGHT, replies)
    targets = np.array([[1 if turn.stays else -1] for turn in turns], np.float32)
    answers = np.array([turn.source == Source.MODEL for turn in turns])
    noise = np.where(answers, _MODEL_NOISE, _PERSON_NOISE).astype(np.float32)

    problem = Direct(likeness.copy(), noise)
    slips = answers & ((targets < 0) & (problem.held_out(targets) > _SLIP)).ravel()
    if slips.any():
        noise[slips] = _SLIP_NOISE
        problem = Direct(likeness, noise)
    return TurnClassifier(messages, replies, previous, problem.solve(targets).ravel()), slips


def _message_share(same_agent: NDArray[np.bool_]) -> Matrix:
    return np.where(same_agent, np.float32(_SAME_AGENT), np.float32(_OTHER_AGENT))
