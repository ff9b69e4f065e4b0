"""Measures discovery on labelled queries, beside plain BM25."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from turnout.agents.tools.ranking import Card, Index, best_first, embed
from turnout.llm.encoder import Encoder
from turnout.routing.datasets import DataSet
from turnout.routing.evaluation import Progress
from turnout.routing.labelled import Labelled

DEPTHS = (1, 3, 5, 15)


@dataclass(frozen=True)
class Ranked:
    query: Labelled
    names: list[str]
    by_keywords: list[str]
    seconds: float


def cards_of(dataset: DataSet, each: int | None) -> list[Card]:
    examples: dict[str | None, list[str]] = {}
    for example in dataset.examples(each):
        examples.setdefault(example.route, []).append(example.text)
    return [
        Card(name=name, description=description, examples=examples.get(name, ()))
        for name, description in dataset.descriptions.items()
    ]


def rank_all(
    encoder: Encoder, cards: Sequence[Card], queries: Sequence[Labelled], progress: Progress
) -> list[Ranked]:
    index, depth = Index(cards, embed(encoder, cards)), max(DEPTHS)
    results = []
    for done, query in enumerate(queries, 1):
        start = time.perf_counter()
        names = [cards[row].name for row in best_first(index.scores(query.text))[:depth]]
        seconds = time.perf_counter() - start
        by_keywords = [cards[row].name for row in best_first(index.keyword_scores(query.text))[:depth]]
        results.append(Ranked(query, names, by_keywords, seconds))
        progress("Ranking", done, len(queries))
    return results


def figures(results: Sequence[Ranked]) -> dict[str, dict[str, float]]:
    """How often the right tool is among the first few. A query that no tool serves is left out."""
    judged = [one for one in results if one.query.route is not None]
    rankings = {"turnout": [one.names for one in judged], "bm25": [one.by_keywords for one in judged]}
    return {
        method: {
            f"top_{depth}": sum(
                one.query.route in names[:depth] for one, names in zip(judged, ranked, strict=True)
            )
            / max(len(judged), 1)
            for depth in DEPTHS
        }
        for method, ranked in rankings.items()
    }


def p95_ms(seconds: Sequence[float]) -> float:
    return float(np.percentile(seconds, 95)) * 1000
