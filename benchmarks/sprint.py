"""How long `turnout sprint route` takes from start to exit, and how time and memory grow with the tickets.

Run with `.venv/bin/python benchmarks/sprint.py`. Exits 1 if a target is missed.
"""

import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from turnout.sprint.config import starting_config

RUNS = 5
SIZES = (0, 200, 1_000, 10_000)
SMALL_SPRINT_SECONDS = 1
MOST_GROWTH = 15  # for ten times the tickets: 10 is linear, 100 quadratic
FORMS = {"JSON to JSON": ("json", ["--json"]), "CSV to table": ("csv", [])}

# The installed command where there is one, so that its start-up counts.
INSTALLED = Path(sys.executable).with_name("turnout")
HAS_MAIN = (Path(__file__).parents[1] / "cli" / "main.py").exists()
COMMAND = (
    [str(INSTALLED), "sprint"] if HAS_MAIN else [sys.executable, "-Pc", "from cli.sprint import app; app()"]
)
# A child's peak memory starts at its parent's, so a small go-between starts the command and reports on it.
METER = (
    "import resource, subprocess, sys, time; started = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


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


def measure(arguments: list[str], folder: Path) -> Cost:
    command = [sys.executable, "-c", METER, *COMMAND, "route", *arguments]
    runs = [map(float, subprocess.check_output(command, cwd=folder).split()) for _ in range(RUNS)]
    seconds, cpu_seconds, peak = map(statistics.median, zip(*runs, strict=True))
    return Cost(seconds, cpu_seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def main() -> int:
    has_missed = False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sprint-config.json").write_text(starting_config().model_dump_json())
        for form, (extension, options) in FORMS.items():
            costs = {}
            for size in SIZES:
                write(invent(size), folder / f"tickets.{extension}")
                cost = costs[size] = measure([f"tickets.{extension}", *options], folder)
                print(
                    f"{form}, {size:6,} tickets: {cost.seconds:.2f} s, "
                    f"{cost.cpu_seconds:.2f} s of CPU, {cost.megabytes:.0f} MB"
                )
            _, cpu, memory = (
                (large - empty) / (small - empty)
                for empty, small, large in zip(costs[0], costs[1_000], costs[10_000], strict=True)
            )
            print(f"{form}, 10,000 against 1,000, less start-up: CPU x{cpu:.1f}, memory x{memory:.1f}\n")
            has_missed |= costs[200].seconds > SMALL_SPRINT_SECONDS or max(cpu, memory) > MOST_GROWTH
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
