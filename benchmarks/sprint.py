"""How long `turnout sprint route` takes from start to exit, and how time and memory grow with the tickets.

Run with `.venv/bin/python benchmarks/sprint.py`. Exits 1 if a target is missed.
"""

import contextlib
import csv
import io
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

from cli.sprint import app
from turnout.sprint.config import starting_config

RUNS = 3  # the best counts, since other work on the machine only ever adds
SMALL_SPRINT_SECONDS = 1
MOST_GROWTH = 15  # for ten times the tickets: 10 is linear, 100 quadratic
FORMS = {"JSON to JSON": ("json", ["--json"]), "CSV to table": ("csv", [])}
COMMAND = [str(Path(sys.executable).with_name("turnout")), "sprint"]


def invent(count: int) -> list[dict[str, Any]]:
    draw = random.Random(count)
    vocabularies = list(starting_config().label_mappings.values())
    filler = ["the", "customer", "cannot", "order", "when", "after", "slowly", "expected", "invoice", "again"]
    tickets = []
    for number in range(count):
        words = [*draw.choice(vocabularies), *draw.choice(vocabularies)[:2], "urgent"]
        tickets.append(
            {
                "id": f"PAY-{number}",
                "summary": " ".join(draw.choices(filler, k=8)),
                "type": draw.choice(["Story", "Bug", "Task", "Migration", "Security"]),
                "labels": draw.sample(words, draw.randint(0, 3)),
                "components": draw.sample(words, draw.randint(0, 2)),
                "description": " ".join(draw.choices(filler * 20 + words, k=100)),
            }
        )
    return tickets


def write(tickets: list[dict[str, Any]], file: Path) -> None:
    with file.open("w", newline="", encoding="utf-8") as stream:
        if file.suffix == ".json":
            json.dump(tickets, stream)
            return
        writer = csv.writer(stream)
        writer.writerow(
            ["Issue key", "Summary", "Issue Type", "Description", *["Labels"] * 3, *["Components"] * 2]
        )
        for each in tickets:
            texts = [each[name] for name in ("id", "summary", "type", "description")]
            writer.writerow([*texts, *[*each["labels"], "", "", ""][:3], *[*each["components"], "", ""][:2]])


def process_seconds(command: list[str]) -> tuple[float, float]:
    """Wall and CPU time from start to exit."""

    def clocks() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    walls, cpus = [], []
    for _ in range(RUNS):
        before = clocks()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        after = clocks()
        walls.append(after[0] - before[0])
        cpus.append(after[1] - before[1])
    return min(walls), min(cpus)


def work(arguments: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes, in this process, so that start-up does not flatter the growth."""

    def run() -> float:
        started = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            app(arguments, standalone_mode=False)
        return time.process_time() - started

    seconds = min(run() for _ in range(RUNS))
    tracemalloc.start()
    run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak / 1e6


def meets_targets(form: str, file: str, options: list[str]) -> bool:
    arguments = ["route", file, *options]
    write(invent(200), Path(file))
    wall, cpu = process_seconds([*COMMAND, *arguments])
    _, idle = process_seconds([*COMMAND, "init", "--force"])
    print(
        f"{form}, 200 tickets, start to exit: {wall:.2f} s, {cpu:.2f} s of CPU, x{cpu / idle:.1f} of `init`"
    )
    costs = []
    for size in (1_000, 10_000):
        write(invent(size), Path(file))
        costs.append(work(arguments))
        print(f"{form}, {size:,} tickets: {costs[-1][0]:.2f} s of CPU, {costs[-1][1]:.1f} MB")
    growth = [large / small for small, large in zip(*costs, strict=True)]
    print(f"{form}, growth: CPU x{growth[0]:.1f}, memory x{growth[1]:.1f}")
    return wall <= SMALL_SPRINT_SECONDS and max(growth) <= MOST_GROWTH


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("sprint-config.json").write_text(starting_config().model_dump_json())
        met = [
            meets_targets(form, f"tickets.{extension}", options)
            for form, (extension, options) in FORMS.items()
        ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
