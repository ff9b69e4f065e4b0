"""Routing inside conversations, beside two simpler ways, in one process.

    .venv/bin/python -m benchmarks.routing_conversations DIR

DIR is as `turnout eval routing --conversations` reads it. Exits 1 if a target is missed.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from turnout.core.caller import RequestUser
from turnout.core.envelope import ChannelSource, RequestEnvelope
from turnout.llm.encoder import load_encoder
from turnout.routing import datasets, evaluation
from turnout.routing.excerpts import ending
from turnout.routing.follow_ups import after_reply
from turnout.routing.learned import Example, Source
from turnout.routing.learned_tier import advise
from turnout.routing.simulation import Remembering, SimulatedWorkspace

FIGURES = ("calls_avoided", "precision", "changes_of_subject")
TARGETS = {1: (0.83, 0.985, 0.98), 0.92: (0.75, 0.965, 0.95)}  # by the model tier's accuracy
MOST_MILLISECONDS = 12
TIMED = 1000


class WordList(SimulatedWorkspace):
    """Only English follow-ups stay. Every other turn is routed alone, and learned from unless it stayed."""

    async def _consult(self, catalogue, envelope, *, audit_share):
        advice = await super()._consult(catalogue, alone(envelope), audit_share=audit_share)
        return replace(advice, turn=None, scores={})

    def train(self):
        self.examples = [replace(each, previous=None) for each in self.examples if not each.stays]
        super().train()


class AlwaysStay(SimulatedWorkspace):
    async def play(self, conversation):
        (first,) = await super().play(conversation[:1])
        stays = replace(first, tier="conversation")
        return [first, *(replace(stays, text=turn.text, expected=turn.route) for turn in conversation[1:])]


WAYS = {"Turnout": SimulatedWorkspace, "A list of English words": WordList, "Always stay": AlwaysStay}


def alone(envelope):
    return envelope.model_copy(update={"previous_agent_id": None})


def figures(way, encoder, dataset, accuracy, seed):
    workspace = way.taught_at_random(encoder, dataset.turns, accuracy, seed)
    workspace.add_routes(dataset.descriptions)
    found = evaluation.conversation_figures(evaluation.play(workspace, dataset.conversations), dataset)
    return [found[name] for name in FIGURES]


def milliseconds(encoder, dataset):
    """The p95 of CPU time from text to decision, in a conversation and alone, once every turn is learned."""
    workspace = SimulatedWorkspace.taught_at_random(encoder, dataset.turns, 1, 0)
    workspace.add_routes(dataset.descriptions)
    ids, envelopes = workspace.ids, []
    user = RequestUser(id="benchmark", auth_type="api_key")
    for turns in dataset.conversations:
        for last, turn in zip([None, *turns], turns, strict=False):
            example = Example(turn.text, turn.route and str(ids[turn.route]), Source.MODEL)
            if last and last.route:
                example = replace(example, previous=str(ids[last.route]), reply=ending(last.reply))
                envelope = RequestEnvelope(
                    source=ChannelSource.CHATBOT,
                    content=turn.text,
                    user=user,
                    workspace_id=workspace.catalogue.workspace_id,
                )
                envelopes.append(after_reply(envelope, ids[last.route], last.reply))
            workspace.examples.append(example)
    workspace.train()

    def timed(envelope):
        start = time.process_time()
        advise(workspace.classifier, encoder.encoder, workspace.catalogue, envelope, audit_share=0)
        return time.process_time() - start

    return np.percentile([(timed(each), timed(alone(each))) for each in envelopes[:TIMED]], 95, axis=0) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--seeds", type=int, default=3, help="draws of the model tier's errors and of the audit"
    )
    options = parser.parse_args()
    encoder, dataset = Remembering(load_encoder()), datasets.load_conversations(options.data)
    missed = []
    for accuracy, targets in TARGETS.items():
        title = f"The model tier is right {accuracy:.0%} of the time"
        print(f"{title:<42}", *(f"{name.replace('_', ' '):>23}" for name in FIGURES))
        for name, way in WAYS.items():
            runs = np.array([figures(way, encoder, dataset, accuracy, seed) for seed in range(options.seeds)])
            cells = (f"{each.mean():.1%} ({each.min():.1%}-{each.max():.1%})" for each in runs.T)
            print(f"  {name:<40}", *(f"{cell:>23}" for cell in cells), flush=True)
            if way is SimulatedWorkspace:
                short = runs.mean(axis=0) < targets
                missed += [f"{figure} at {accuracy:.0%}" for figure in np.array(FIGURES)[short]]
        print(f"  {'Target':<40}", *(f"{target:>23.1%}" for target in targets))
    inside, first = milliseconds(encoder, dataset)
    print(f"A decision in a conversation, p95: {inside:.1f} ms, {inside / first:.2f} times a first message's")
    missed += ["the time of a decision"] * bool(inside > MOST_MILLISECONDS)
    return f"Missed: {'; '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
