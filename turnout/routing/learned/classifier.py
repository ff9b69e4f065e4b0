"""A trained classifier: what it makes of a message, and its stored form."""

import io
import math
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import csr_array

from turnout.core.errors import Conflict, Malformed
from turnout.llm.encoder import Vectors, keep_to_one_core, unit_rows
from turnout.routing.learned.probation import ENOUGH_EXAMPLES, Closeness, closeness, is_near
from turnout.routing.learned.similarity import (
    Matrix,
    bucket_value,
    by_meaning,
    ngrams,
    spellings,
)
from turnout.routing.learned.turns import TurnClassifier

FORMAT = 1

# A few out-of-scope examples stand for everything else in the world, so their score counts double.
_OUT_OF_SCOPE_WEIGHT = 2.0
# Scores add up to 1 among the examples, and to 0 far from them. The shortfall counts towards out of scope.
_UNFAMILIAR_WEIGHT = 0.3
# A neighbour is behind the best route by less than this share of the others' mean distance behind it.
_NEIGHBOURLY = 0.22
# A logistic fit of being right on the lead, over CLINC150 and BANKING77.
_CONFIDENCE_SLOPE, _CONFIDENCE_OFFSET = 9.3, -0.3


class Header(BaseModel):
    encoder: str
    routes: list[str]
    probation: list[str]


@dataclass(frozen=True, slots=True)
class Prediction:
    route: str
    """The best guess among the routes, however poor."""
    lead: float
    """Of its score over the rival's."""
    rival: str | None
    """The runner-up. None: out of scope, or a route that is gone."""
    newcomer: str | None
    """A route on probation that may be the right one."""
    neighbour: str | None
    """A route whose examples are, as a whole, about as near, while too few tell the two apart."""
    scores: Mapping[str | None, float]


def confidence(lead: float) -> float:
    """An estimate of the chance that a choice with this lead is right."""
    return (1 + math.tanh((_CONFIDENCE_SLOPE * lead + _CONFIDENCE_OFFSET) / 2)) / 2


class Classifier:
    """Immutable, so threads can share one. It holds vectors and hashes, and no message's text."""

    def __init__(
        self,
        header: Header,
        axes: Matrix,
        vectors: Matrix,
        spellings: csr_array,
        weights: Matrix,
        labels: NDArray[np.integer],
        described: NDArray[np.bool_],
        turns: TurnClassifier | None,
    ) -> None:
        keep_to_one_core()
        self.turns = turns  # None until it has seen a conversation
        self._header = header
        self._vectors = vectors
        self._axes = axes
        self._buckets = spellings.indices.astype(np.uint16)
        self._bucket_counts = np.diff(spellings.indptr)
        # Likeness by spelling is linear, so its sum over the examples can be taken once, for each bucket.
        self._known_buckets = np.flatnonzero(np.bincount(self._buckets)).astype(np.uint16)
        self._bucket_scores: Matrix = spellings[:, self._known_buckets].T @ weights
        self._weights = weights
        self._labels = labels
        self._described = described
        members = csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))))
        self._centres = unit_rows(members @ vectors)[: len(header.routes)]
        self._counts = np.bincount(labels)
        self._newcomers = {
            route: np.flatnonzero(labels == header.routes.index(route)) for route in header.probation
        }

    @property
    def encoder(self) -> str:
        """The identity of the encoder whose vectors it understands."""
        return self._header.encoder

    @property
    def routes(self) -> list[str]:
        return self._header.routes

    @property
    def on_probation(self) -> list[str]:
        return self._header.probation

    @property
    def size(self) -> int:
        """The number of examples that taught it routes."""
        return len(self._labels)

    @property
    def vectors_held(self) -> int:
        return self.size + (self.turns.size if self.turns else 0)

    def predict(
        self, text: str, vector: Vectors, *, among: Collection[str] | None = None
    ) -> Prediction | None:
        """`among` leaves out deleted routes. They stay as rivals, so their messages go to nobody else.

        None if it knows none of them.
        """
        live = np.array([among is None or route in among for route in self.routes])
        if not live.any():
            return None
        vector = self._axes @ vector if self._axes.size else vector
        cosines = self._vectors @ vector
        scores = by_meaning(cosines.copy()) @ self._weights + self._by_spelling(text)
        scores[-1] = _OUT_OF_SCOPE_WEIGHT * max(scores[-1], 0) + _UNFAMILIAR_WEIGHT * max(1 - scores.sum(), 0)
        by_route = dict(zip([*self.routes, None], scores.tolist(), strict=True))
        best = int(np.where(live, scores[:-1], -np.inf).argmax())
        top, scores[best] = scores[best], -np.inf
        rival = int(scores.argmax())
        lead = float(top - scores[rival])
        return Prediction(
            route=self.routes[best],
            lead=lead,
            rival=self.routes[rival] if rival < len(live) and live[rival] else None,
            newcomer=self._newcomer_near(cosines, best, among),
            neighbour=self._neighbour(vector, best, live),
            scores=by_route,
        )

    def _neighbour(self, vector: Vectors, best: int, live: NDArray[np.bool_]) -> str | None:
        cosines, others = self._centres @ vector, np.flatnonzero(live)
        if not (others := others[others != best]).size:
            return None
        behind = cosines[best] - cosines[others]
        nearest = others[behind.argmin()]
        is_close = behind.min() < _NEIGHBOURLY * behind.mean()
        return (
            self.routes[nearest]
            if is_close and self._counts[[best, nearest]].min() < ENOUGH_EXAMPLES
            else None
        )

    def _by_spelling(self, text: str) -> Matrix:
        buckets = ngrams(text)
        rows = self._known_buckets.searchsorted(buckets)
        known = rows < len(self._known_buckets)
        known[known] = self._known_buckets[rows[known]] == buckets[known]
        return np.asarray(self._bucket_scores[rows[known]].sum(axis=0) * bucket_value(len(buckets)))

    def _newcomer_near(self, cosines: Matrix, best: int, among: Collection[str] | None) -> str | None:
        newcomers = [
            (route, rows)
            for route, rows in self._newcomers.items()
            if route != self.routes[best] and (among is None or route in among)
        ]
        if not newcomers:
            return None
        holder = self._closeness(cosines, np.flatnonzero(self._labels == best))
        near = (route for route, rows in newcomers if is_near(self._closeness(cosines, rows), holder))
        return next(near, None)

    def _closeness(self, cosines: Matrix, rows: NDArray[np.integer]) -> Closeness:
        return closeness(cosines[rows], self._described[rows])

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        np.savez(
            stream,
            allow_pickle=False,
            format=np.array(FORMAT),
            header=np.frombuffer(self._header.model_dump_json().encode(), np.uint8),
            axes=self._axes,
            vectors=self._vectors.astype(np.float16),
            buckets=self._buckets,
            bucket_counts=self._bucket_counts,
            weights=self._weights,
            labels=self._labels.astype(np.int32),
            described=self._described,
            **(self.turns.arrays() if self.turns else {}),
        )
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as stored:
                if int(stored["format"]) != FORMAT:
                    raise Conflict(
                        "The stored classifier is from a later release of Turnout. Train it again."
                    )
                return cls(
                    Header.model_validate_json(stored["header"].tobytes()),
                    stored["axes"],
                    stored["vectors"].astype(np.float32),
                    spellings(stored["buckets"], stored["bucket_counts"]),
                    stored["weights"],
                    stored["labels"],
                    stored["described"],
                    TurnClassifier.from_arrays(stored),
                )
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            raise Malformed("The stored classifier is damaged. Train it again.") from error
