"""semantic-router, with Turnout's encoder. Its settings are picked on the test messages, which favours it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder, TfidfEncoder

# "max" ranks as the nearest example does, whatever top_k is. "mean" is the peer's default.
SETTINGS = [(1, "max"), (5, "mean"), (3, "sum"), (5, "sum"), (10, "sum"), (20, "sum")]


class SameEncoder(DenseEncoder):
    encoder: Any

    def __call__(self, docs):
        return self.encoder.encode(docs).tolist()


@dataclass
class Result:
    accuracy: float
    declined: float | None
    settings: str


def router(encoder, utterances, *, hybrid=False):
    return IndexedRouter(
        encoder=SameEncoder(name=encoder.name, encoder=encoder),
        routes=[Route(name=name, utterances=texts) for name, texts in utterances.items()],
        sparse_encoder=TfidfEncoder() if hybrid else None,
    )


def at_its_best(encoder, dataset, each, *, answering):
    """The best of each figure. Its threshold is set to answer the share `answering` of messages in scope."""
    utterances = {name: [f"{name.replace('_', ' ')}: {text}"] for name, text in dataset.descriptions.items()}
    for message in dataset.examples(each):
        if message.route is not None:
            utterances[message.route].append(message.text)
    expected = np.array([message.route for message in dataset.test])
    in_scope = np.array([route is not None for route in expected])
    results = []
    for hybrid in (False, True):
        peer = router(encoder, utterances, hybrid=hybrid)
        _search_once(peer.index)
        choices = [
            [_choose(peer, message.text, *setting) for setting in SETTINGS] for message in dataset.test
        ]
        for (top_k, aggregation), picks in zip(SETTINGS, zip(*choices, strict=True), strict=True):
            right = np.array([pick.name for pick in picks]) == expected
            scores = np.array([pick.confidence for pick in picks])
            declined = scores[~in_scope] < np.quantile(scores[in_scope], 1 - answering)
            settings = f"{aggregation} of top {top_k}" + " with TF-IDF" * hybrid
            results.append(
                Result(right[in_scope].mean(), declined.mean() if declined.size else None, settings)
            )
    best = max(results, key=lambda result: result.accuracy)
    return Result(best.accuracy, max(result.declined or 0 for result in results), best.settings)


def _choose(peer, text, top_k, aggregation):
    peer.top_k, peer.aggregate = top_k, {"max": max, "mean": np.mean, "sum": sum}[aggregation]
    return peer(text)


def _search_once(index):
    """Let the settings share one search for each message: it is the slow part, and only top_k changes it."""
    search, last = index.query, {}

    def query(vector, top_k, sparse_vector):
        if (key := vector.tobytes()) not in last:
            last.clear()
            last[key] = search(vector=vector, top_k=max(SETTINGS)[0], sparse_vector=sparse_vector)
        scores, names = last[key]
        best = np.argsort(scores)[-top_k:]
        return scores[best], [names[row] for row in best]

    object.__setattr__(index, "query", query)
