"""The learned tier beside semantic-router, with one encoder, in one process.

    .venv/bin/python benchmarks/routing.py DATA

DATA holds clinc/ and banking77/, as `turnout eval routing` reads them. The peer needs older libraries than
Turnout, so the run happens in a throwaway environment. Exits 1 if a target is missed.
"""

import argparse
import importlib.util
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

from turnout.llm.encoder import load_encoder
from turnout.routing import datasets, evaluation
from turnout.routing.simulation import Remembering, SimulatedWorkspace

ROOT = Path(__file__).parents[1]
PEER = "semantic-router==1.1.1"
OUR_LIBRARIES = ["onnxruntime", "tokenizers", "huggingface-hub", "numpy", "scipy", "threadpoolctl"]
TEACHER_ACCURACY = 0.92
TARGETS = {
    "clinc": {10: 0.78, None: 0.975, "declined": 0.88, "calls_avoided": 0.70},
    "banking77": {10: 0.845, None: 0.92, "calls_avoided": 0.64},
}
ONLINE_TARGETS = {"precision": 0.97, "accuracy_all_tiers": 0.85}


class Report:
    def __init__(self):
        self.missed = []

    def row(self, what, ours, *, peer=None, least=None, most=None, form="{:.1%}", note=""):
        missed = (least is not None and ours < least) or (most is not None and ours > most)
        self.missed += [what] * bool(missed)
        cells = ["" if value is None else form.format(value) for value in (ours, peer, least or most)]
        print(f"{what:<58}", *(f"{cell:>9}" for cell in cells), " MISSED" * bool(missed), note, flush=True)


def held_out(report, encoder, name, dataset):
    from benchmarks import routing_peer

    targets = TARGETS.get(name, {})
    for each in (0, 10, None):
        ours = evaluation.held_out_figures(evaluation.held_out(encoder, dataset, each=each))
        peer = routing_peer.at_its_best(encoder, dataset, each, answering=ours["answered"])
        what = f"{name}: accuracy, {'all examples' if each is None else f'{each} examples a route'}"
        report.row(what, ours["accuracy"], peer=peer.accuracy, least=targets.get(each), note=peer.settings)
    report.row(f"{name}: answered, all examples", ours["answered"])
    if (declined := ours["out_of_scope_declined"]) is not None:
        what, note = f"{name}: out of scope declined", "when it answers as many in scope"
        report.row(what, declined, peer=peer.declined, least=targets.get("declined"), note=note)


def online(report, encoder, name, dataset, seeds):
    count = min(5000, len(dataset.everything))
    runs = [
        evaluation.online_figures(
            evaluation.online(encoder, dataset, count=count, teacher_accuracy=TEACHER_ACCURACY, seed=seed)
        )
        for seed in range(seeds)
    ]
    targets = TARGETS[name] | ONLINE_TARGETS if name in TARGETS else {}
    for figure in runs[0]:
        values = [run[figure] for run in runs]
        note = f"{min(values):.1%} to {max(values):.1%} over {seeds} draws" if seeds > 1 else ""
        what = f"{name}: online, {figure.replace('_', ' ')}"
        report.row(what, np.mean(values), least=targets.get(figure), note=note)


def newcomers(report, encoder, name, dataset, before=1000, after=500, routes=5):
    """A route arrives, with only its description, after the others have settled."""
    lost = []
    for route in list(dataset.descriptions)[:routes]:
        messages = random.Random(route).sample(dataset.everything, before + after)
        workspace = SimulatedWorkspace.taught_at_random(
            encoder, dataset.everything, TEACHER_ACCURACY, seed=0, in_chat=False
        )
        workspace.add_routes({other: text for other, text in dataset.descriptions.items() if other != route})
        evaluation.play(workspace, [[message] for message in messages[:before] if message.route != route])
        workspace.add_routes({route: dataset.descriptions[route]})
        outcomes = evaluation.play(workspace, [[message] for message in messages[before:]])
        lost += [one.local and not one.right for one in outcomes if one.expected == route]
    report.row(f"{name}: a new route's first messages taken by others", np.mean(lost), note=f"of {len(lost)}")


def run_beside_peer():
    uv = Path(sys.executable).with_name("uv")
    with tempfile.TemporaryDirectory(prefix="turnout-peer-") as folder:
        python = Path(folder, "bin", "python")
        install = [uv, "pip", "install", "--quiet", "--python", python]
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
        subprocess.run([*install, PEER], check=True)
        subprocess.run([*install, "--constraint", ROOT / "constraints.txt", *OUR_LIBRARIES], check=True)
        # What the peer has no version of its own of comes from our environment.
        (packages,) = Path(folder).glob("lib/*/site-packages")
        (packages / "turnout.pth").write_text(sysconfig.get_path("purelib"))
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        return subprocess.run([python, __file__, *sys.argv[1:]], env=environment).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="draws of the online run")
    parser.add_argument("--only", choices=["scale", "online", "held-out"])
    options = parser.parse_args()
    if not importlib.util.find_spec("semantic_router"):
        return run_beside_peer()
    from benchmarks import routing_scale

    report, encoder = Report(), Remembering(load_encoder())
    sets = {found.parent.name: datasets.load(found.parent) for found in sorted(options.data.glob("*/eval.*"))}
    if not sets:
        parser.error(f"{options.data} has no folder with an eval.jsonl")
    print(f"{'':<58} {'Turnout':>9} {'Peer':>9} {'Target':>9}")
    if options.only in (None, "scale"):
        routing_scale.measure(report, encoder, sets)
    if options.only in (None, "online"):
        for name, dataset in sets.items():
            online(report, encoder, name, dataset, options.seeds)
        if "clinc" in sets:
            newcomers(report, encoder, "clinc", sets["clinc"])
    if options.only in (None, "held-out"):
        for name, dataset in sets.items():
            held_out(report, encoder, name, dataset)
    return f"Missed: {'; '.join(report.missed)}" if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
