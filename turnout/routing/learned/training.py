"""From examples to a classifier. This can take a minute of one core: keep it off the request path."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from turnout.core.errors import Invalid, TooLarge
from turnout.llm.encoder import Vectors, keep_to_one_core
from turnout.routing.learned.classifier import Classifier, Header
from turnout.routing.learned.examples import NOISE, Example, select, select_turns
from turnout.routing.learned.probation import History
from turnout.routing.learned.ridge import ridge
from turnout.routing.learned.similarity import Matrix, spellings_of
from turnout.routing.learned.turns import TurnClassifier, train_turns

MAX_ROUTES = 1_000

# A decision reads every example's vector. Past this many numbers, the vectors are shortened.
_MAX_NUMBERS = 4_500_000
_SHORT_DIMENSIONS = 192

_DOUBTED_NOISE = 5.0
_OUTDATED_NOISE = 100.0
_LEAST_SUPPORT = 0.05
_CONTRADICTION = 0.1


def train(examples: Sequence[Example], vectors: Vectors, *, encoder: str) -> Classifier:
    """`vectors` has a row for each example's text, made by the encoder whose identity is `encoder`."""
    if len(vectors) != len(examples):
        raise ValueError(f"{len(examples)} examples came with {len(vectors)} vectors.")
    keep_to_one_core()
    turns, slips = _turns(examples, vectors)
    kept = [row for row in select(examples) if row not in slips]
    examples = [examples[row] for row in kept]
    routes = sorted({example.route for example in examples if example.route is not None})
    if not routes:
        raise Invalid("There is nothing to learn from: no description or example names a route.")
    if len(routes) > MAX_ROUTES:
        raise TooLarge(f"The learned tier takes up to {MAX_ROUTES:,} routes, and there are {len(routes):,}.")

    axes, vectors = _shortened(vectors.astype(np.float16)[kept].astype(np.float32))
    # Rounded as they will be stored, so that every process gives the same answers.
    vectors = vectors.astype(np.float16).astype(np.float32)
    columns = {route: column for column, route in enumerate([*routes, None])}
    labels = np.array([columns[example.route] for example in examples])
    targets = np.eye(len(columns), dtype=np.float32)[labels]
    spellings = spellings_of(example.text for example in examples)
    noise = np.array([NOISE[example.source] for example in examples], np.float32)
    history = History(examples, vectors, labels, len(routes))
    newcomers = history.on_probation()
    noise[history.outdated()] = _OUTDATED_NOISE

    problem = ridge(vectors, spellings, noise)
    # A new route's first examples have nothing to support them yet.
    answers = history.answers & ~np.isin(labels, newcomers)
    if answers.any() and (doubted := answers & _contradicted(problem.held_out(targets), labels)).any():
        noise[doubted] = np.maximum(noise[doubted], _DOUBTED_NOISE)
        del problem  # two at once would double the peak of memory
        problem = ridge(vectors, spellings, noise)
    weights = problem.solve(targets)
    del problem

    header = Header(encoder=encoder, routes=routes, probation=[routes[new] for new in newcomers])
    return Classifier(header, axes, vectors, spellings, weights, labels, history.described, turns)


def _turns(examples: Sequence[Example], vectors: Vectors) -> tuple[TurnClassifier | None, set[int]]:
    """Also the positions of likely model errors, such as a "yes" that it moved, which teach no route."""
    if not (rows := select_turns(examples)):
        return None, set()
    turns, slips = train_turns([examples[row] for row in rows], vectors[rows])
    return turns, set(np.array(rows)[slips].tolist())


def _shortened(vectors: Matrix) -> tuple[Matrix, Matrix]:
    """The principal axes, and the vectors along them. No axes if the vectors can stay as they are."""
    if vectors.size <= _MAX_NUMBERS:
        return np.empty((0, 0), np.float32), vectors
    count = max(_SHORT_DIMENSIONS, _MAX_NUMBERS // (2 * len(vectors)))
    axes = np.ascontiguousarray(np.linalg.eigh(vectors.T @ vectors)[1].T[-count:], np.float32)
    return axes, vectors @ axes.T


def _contradicted(held_out: Matrix, labels: NDArray[np.integer]) -> NDArray[np.bool_]:
    """The examples whose route nothing else supports, while the others agree on another: likely errors."""
    own = held_out[np.arange(len(labels)), labels]
    return np.asarray((own < _LEAST_SUPPORT) & (held_out.max(axis=1) - own > _CONTRADICTION))
