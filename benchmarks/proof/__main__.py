"""Does `turnout prove` prove real fixes, refuse changes that do nothing, and how long does it take?

    .venv/bin/python -m benchmarks.proof [NAME ...] [--releases FILE ...] [--no-timing]

FILE has a line {registry, package, buggy, fixed} for each pair of releases. Without it, our own cases run.
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.proof.cases import FOLDER, HERE, Case, listed_in, made_up, released
from cli.prove import NO_WORKSPACE
from cli.runtime.programs import with_bubblewrap
from turnout.core.settings import load_settings
from turnout.sandbox import Result, Sandbox
from turnout.testbed.sides import Side, Sides
from turnout.triage.testbeds import Testbeds
from turnout.workspaces.repository_options import RepositoryOptions

TURNOUT = Path(sys.executable).with_name("turnout")
TARGET_RATIO, TARGET_SECONDS = 1.5, 20


@dataclass
class Stopwatch:
    """A sandbox that times each command from inside, so that nothing of Turnout's is counted."""

    sandbox: Sandbox
    seconds: float = 0

    async def run(self, command: str, **options) -> Result:
        clock = 'echo; echo "clock $(date +%s.%N)"'
        result = await self.sandbox.run(f"{clock}\n(\n{command}\n)\n{clock}", **options)
        began, *ended = map(float, re.findall(r"^clock ([\d.]+)$", result.output, re.MULTILINE))
        self.seconds += ended[0] - began if ended else options["limits"].seconds
        return result


def prove(root: Path, patch: bytes) -> tuple[dict, float]:
    began = time.monotonic()
    command = [TURNOUT, "prove", "--repo", root, "--patch", "-", "--json"]
    done = subprocess.run(command, input=patch, stdout=subprocess.PIPE)
    return json.loads(done.stdout), time.monotonic() - began


async def by_hand(root: Path, patch: bytes, runs: list[dict]) -> float:
    """The seconds that the proof's own builds and test commands take. One that it repeated is timed once."""
    settings = await with_bubblewrap(load_settings().model_copy(update={"allow_install_network": True}))
    cache = settings.cache_for("installs", NO_WORKSPACE, str(root))
    counts = Counter((Side(run["side"]), tuple(run["files"]), run["alone"]) for run in runs)
    longest = max(run["seconds"] for run in runs)
    async with Testbeds(settings).bench(root, RepositoryOptions(), cache=cache, token=None) as bench:
        watch, repeats = Stopwatch(bench.sandbox), 0.0
        async with Sides.of(replace(bench, sandbox=watch), patch.decode(errors="surrogateescape")) as sides:
            for (side, files, alone), count in counts.items():
                await sides.run(side, files, alone=alone, seconds=longest)
                if count > 1:  # by now it is built
                    before = watch.seconds
                    await sides.run(side, files, alone=alone, seconds=longest, again=True)
                    repeats += (watch.seconds - before) * (count - 2)
    return watch.seconds + repeats


def measure(case: Case, *, timing: bool) -> dict:
    root = case.lay_out(FOLDER / case.name.replace("/", "+")).resolve()
    control, _ = prove(root, case.patch(root, case.idle_code))  # first, since it also installs
    patch = case.patch(root, case.code)
    proof, seconds = prove(root, patch)
    manual = asyncio.run(by_hand(root, patch, proof["runs"])) if timing and proof["runs"] else None
    (root.parent / f"{root.name}.json").write_text(json.dumps({"fix": proof, "control": control}, indent=2))
    status = proof["status"] + (" (weak)" if proof["weak"] else "")
    times = f"{seconds:6.1f} s" + (f" {manual:6.1f} s {seconds / manual:5.2f}" if manual else "")
    print(f"{case.name:24} {status:14} {control['status']:11} {len(proof['left_out']):8} {times}", flush=True)
    if proof["reason"]:
        print(f"    {proof['reason'][:300]}", flush=True)
    return {"fix": proof["status"], "control": control["status"], "seconds": seconds, "by_hand": manual}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these cases")
    parser.add_argument("--releases", type=Path, action="append", metavar="FILE")
    parser.add_argument("--no-timing", action="store_true", help="do not time the same runs by hand")
    options = parser.parse_args()

    def wanted(name: str) -> bool:
        return not options.names or name in options.names

    pairs = [pair for file in options.releases or [HERE / "releases.jsonl"] for pair in listed_in(file)]
    cases = [released(**pair) for pair in pairs if wanted(pair["package"])]
    cases += [case for case in made_up() if wanted(case.name) and not options.releases]
    if not cases:
        parser.error("no case has such a name")
    print(f"{'Case':24} {'Fix':14} {'Control':11} Left out    Proof  By hand Ratio")
    results = [measure(case, timing=not options.no_timing) for case in cases]
    proven, false = (sum(each[key] == "proven" for each in results) for key in ("fix", "control"))
    median = statistics.median(each["seconds"] for each in results)
    print(f"\nProven: {proven} of {len(results)}. False proofs: {false}. The proofs are in {FOLDER}.")
    print(f"Median: {median:.1f} s (target: under {TARGET_SECONDS} s).")
    if ratios := [each["seconds"] / each["by_hand"] for each in results if each["by_hand"]]:
        spread = f"median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}"
        print(f"Against the same runs by hand: {spread} (target: at most {TARGET_RATIO}).")
    return 0 if proven == len(results) and not false else 1


if __name__ == "__main__":
    sys.exit(main())
