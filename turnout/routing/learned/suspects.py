"""Which of the model's answers a person should look at.

A mistake that the model repeats is supported by its own copies. So each answer is scored twice, by all the
other examples, and the descriptions and people's examples alone.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from turnout.llm.encoder import Vectors
from turnout.routing.learned.examples import NOISE, Example, Source, select
from turnout.routing.learned.ridge import Direct
from turnout.routing.learned.similarity import Texts

MAX_SUSPECTS = 100
CLOSE = 0.05  # scores that differ by less decide nothing
_MAX_ANSWERS = _MAX_TAUGHT = 1_500
_ANSWER_NOISE = 1.0
_PEOPLE_SHARE = 0.4


class Suspect(BaseModel):
    row: int
    """Its position among the examples."""
    rival: str | None
    lead: float
    """Of the model's route over the rival. Below 0, the rival fits better."""


def find_suspects(examples: Sequence[Example], vectors: Vectors) -> list[Suspect]:
    """Among the latest answers, the most doubtful first."""
    kept = sorted(select(examples), key=lambda row: examples[row].at)
    answers = [row for row in kept if examples[row].source == Source.MODEL][-_MAX_ANSWERS:]
    taught = [row for row in kept if examples[row].source != Source.MODEL]
    taught = [taught[place] for place in select([examples[row] for row in taught], _MAX_TAUGHT)]
    if not (answers and taught):
        return []
    rows, split = taught + answers, len(taught)
    routes = list(dict.fromkeys(examples[row].route for row in rows))
    labels = [routes.index(examples[row].route) for row in rows]
    targets = np.eye(len(routes), dtype=np.float32)[labels]
    noise = np.array([NOISE[examples[row].source] for row in rows], np.float32)
    noise[split:] = _ANSWER_NOISE

    likeness = Texts.of([examples[row].text for row in rows], vectors[rows]).likeness()
    weights = Direct(likeness[:split, :split].copy(), noise[:split]).solve(targets[:split])
    by_people = likeness[split:, :split] @ weights
    by_others = Direct(likeness, noise).held_out(targets)[split:]
    verdicts = _PEOPLE_SHARE * by_people + (1 - _PEOPLE_SHARE) * by_others
    suspects = []
    for row, label, scores in zip(answers, labels[split:], verdicts, strict=True):
        own, scores[label] = scores[label], -np.inf
        rival = int(scores.argmax())
        if scores[rival] > max(own - CLOSE, CLOSE):
            suspects.append(Suspect(row=row, rival=routes[rival], lead=float(own - scores[rival])))
    return sorted(suspects, key=lambda suspect: suspect.lead)[:MAX_SUSPECTS]
