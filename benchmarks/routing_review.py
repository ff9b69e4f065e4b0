"""What 100 answers in the review queue gain against a model tier that repeats its mistakes.

    .venv/bin/python -m benchmarks.routing_review DATA

DATA holds folders as `turnout eval routing` reads them. Exits 1 if answers picked at random gain as much.
"""

import argparse
import copy
import random
import re
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from turnout.llm.encoder import load_encoder, unit_rows
from turnout.routing import datasets, evaluation, learned
from turnout.routing.learned import Source
from turnout.routing.review import QUEUE_LENGTH
from turnout.routing.simulation import Remembering, SimulatedWorkspace

ERROR_RATE = 0.08
BEFORE, AFTER, ANSWERS = 3000, 2000, 100
FIGURES = ("mistakes found", "precision", "accuracy, all tiers", "calls avoided")


def systematic_errors(encoder, messages, chance):
    """The wrong route of each text. In every route, a few words always send a message to the next nearest."""
    by_route = defaultdict(list)
    for message in messages:
        if message.route:
            by_route[message.route].append(message.text)
    routes = list(by_route)
    centres = unit_rows(np.array([encoder.encode(texts).mean(axis=0) for texts in by_route.values()]))
    wrong = {}
    for route, texts in by_route.items():
        by_word = defaultdict(list)
        for text in texts:
            for word in set(re.findall(r"\w{4,}", text.lower())):
                by_word[word].append(text)
        room = ERROR_RATE * len(texts)
        for word in chance.sample(sorted(by_word), len(by_word)):
            group = [text for text in by_word[word] if text not in wrong]
            if max(3, ERROR_RATE * len(texts) / 5) <= len(group) <= room + 1:
                nearest = np.argsort(-centres @ encoder.encode(group).mean(axis=0))
                wrong |= dict.fromkeys(group, next(routes[at] for at in nearest if routes[at] != route))
                room -= len(group)
    return wrong


def from_the_queue(workspace, encoder, chance):
    vectors = encoder.encode([example.text for example in workspace.examples])
    return [each.row for each in learned.find_suspects(workspace.examples, vectors)[:QUEUE_LENGTH]]


def at_random(workspace, encoder, chance):
    rows = [row for row, example in enumerate(workspace.examples) if example.source == Source.MODEL]
    return chance.sample(rows, QUEUE_LENGTH)


WAYS = {"No review": None, f"{ANSWERS} at random": at_random, f"{ANSWERS} from the queue": from_the_queue}


def review(workspace, encoder, pick, truth, chance):
    """An admin who is always right answers a page at a time. Gives the number of examples that were moved."""
    moved = 0
    for _ in range(ANSWERS // QUEUE_LENGTH):
        for row in pick(workspace, encoder, chance):
            example = workspace.examples[row]
            right = truth[example.text] and str(workspace.ids[truth[example.text]])
            moved += example.route != right
            at = len(workspace.examples)
            workspace.examples[row] = replace(example, route=right, source=Source.REVIEW, at=at)
        workspace.train()
    return moved


def draw(encoder, dataset, seed):
    chance = random.Random(seed)
    wrong = systematic_errors(encoder, dataset.everything, chance)
    messages = chance.sample(dataset.everything, BEFORE + AFTER)
    truth = {message.text: message.route for message in messages}
    start = SimulatedWorkspace(encoder, lambda one: wrong.get(one.text, one.route), chance, caches=False)
    start.add_routes(dataset.descriptions)
    evaluation.play(start, [[message] for message in messages[:BEFORE]])
    rows = []
    for pick in WAYS.values():
        workspace = copy.deepcopy(start, {id(encoder): encoder})
        moved = review(workspace, encoder, pick, truth, random.Random(seed)) if pick else 0
        found = evaluation.online_figures(evaluation.play(workspace, [[one] for one in messages[BEFORE:]]))
        rows.append(
            [moved / ANSWERS, found["precision"], found["accuracy_all_tiers"], found["calls_avoided"]]
        )
    return np.mean([message.text in wrong for message in messages]), rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="draws of the errors and of the messages")
    options = parser.parse_args()
    if not (folders := sorted(found.parent for found in options.data.glob("*/eval.*"))):
        parser.error(f"{options.data} has no folder with an eval.jsonl")
    encoder, missed = Remembering(load_encoder()), []
    for folder in folders:
        dataset = datasets.load(folder)
        errors, runs = zip(*(draw(encoder, dataset, seed) for seed in range(options.seeds)), strict=True)
        title = f"{folder.name}: the model errs on {np.mean(errors):.1%}"
        print(f"{title:<36}", *(f"{name:>20}" for name in FIGURES))
        _, by_chance, by_queue = means = np.mean(runs, axis=0)
        for name, row in zip(WAYS, means, strict=True):
            print(f"  {name:<34}", *(f"{value:>20.1%}" for value in row), flush=True)
        missed += [folder.name] * bool(by_queue[2] <= by_chance[2])
    return f"The queue is no better than chance on: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
