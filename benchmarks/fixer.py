"""What the fixer itself costs: the time around a shell call, and the share of its prompts that a cache holds.

    .venv/bin/python -m benchmarks.fixer

A scripted model makes 20 calls through `turnout triage --repo`. The repository is Django's package twice
over, which has as many files as Django's own repository.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.bugs import GIT
from benchmarks.releases import RELEASES, release
from cli.standins.model import Calls, ModelStandIn

TURNOUT = Path(sys.executable).with_name("turnout")
FILE = "django/db/models/query.py"
TICKET = "QuerySet.only() crashes on proxy models\n\nIt happens after select_related() on a foreign key.\n"
COMMANDS = {"reads": f"head -1 {FILE}", "writes": f"echo '# note' >> {FILE}"}
BATCH = 10


def runs(command: str, times: int = 1) -> Calls:
    # Numbered, since a model that repeats itself is stopped.
    return Calls([("run", {"command": f"{command} # {time.monotonic_ns()}"}) for _ in range(times)])


def pages(first: int, count: int) -> list[Calls]:
    return [runs(f"sed -n '{n * 150 + 1},+150p' {FILE}") for n in range(first, first + count)]


def replies() -> list[tuple[str | None, Calls]]:
    """Each under the name of the command that it times, if it does."""
    plan = Calls(
        [("plan", {"cause": "A proxy's fields are skipped.", "change": "Keep them.", "files": [FILE]})]
    )
    submit = Calls([("submit", {"title": "Keep a proxy's fields", "summary": "They were skipped."})])
    timed = [(name, runs(command, n)) for name, command in COMMANDS.items() for n in (1, 1 + BATCH) * 2]
    before = [(None, each) for each in (*pages(0, 6), plan, *pages(6, 3))]
    return [*before, *timed, (None, submit), (None, submit)]


def lay_out(root: Path) -> int:
    source = release("django", "4.2", RELEASES)
    shutil.copytree(source, root)
    shutil.copytree(source, root / "second_copy")
    for command in ("init -q -b main", "add --all", "commit -q --no-gpg-sign --no-verify -m Import"):
        subprocess.run([*GIT, *command.split()], cwd=root, check=True)
    return subprocess.check_output(["git", "ls-files"], cwd=root).count(b"\n")


def by_hand(command: str, root: Path) -> float:
    began = time.perf_counter()
    for _ in range(BATCH):
        subprocess.run(["bash", "-c", command], cwd=root, check=True, capture_output=True)
    return (time.perf_counter() - began) / BATCH


def repeated_share(requests: list[dict]) -> float:
    """The tools come first in what a vendor caches, so a change to them loses all of it."""
    prompts = [json.dumps(each["tools"]) + "".join(map(json.dumps, each["messages"])) for each in requests]
    repeated = [os.path.commonprefix(pair) for pair in pairwise(prompts)]  # noqa: RUF071 - they are no paths
    return sum(map(len, repeated)) / sum(map(len, prompts))


def main() -> None:
    script, asked_at = replies(), []

    def answer(messages: list[dict]) -> Calls:
        asked_at.append(time.perf_counter())
        return script[len(asked_at) - 1][1]

    with tempfile.TemporaryDirectory(prefix="turnout-fixer-") as scratch, ModelStandIn(answer) as model:
        root = Path(scratch, "repo")
        files = lay_out(root)
        Path(scratch, "bug.md").write_text(TICKET)
        options = [
            "--install-command",
            "pip install asgiref sqlparse",
            "--test-command",
            "python3 -m unittest",
        ]
        subprocess.run(
            [
                TURNOUT,
                "triage",
                "--repo",
                root,
                "--ticket",
                "bug.md",
                "--data-dir",
                "data",
                "--json",
                *options,
            ],
            cwd=scratch,
            env=os.environ | {"OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": model.api_key},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        print(f"\n{files:,} files; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        turns = list(zip(script, pairwise(asked_at), strict=False))
        for name, command in COMMANDS.items():
            took = [end - start for (timed, _), (start, end) in turns if timed == name]
            each = (statistics.mean(took[1::2]) - statistics.mean(took[::2])) / BATCH
            bare = by_hand(command, root)
            print(f"A command that {name}: {each * 1000:.0f} ms as a call, {bare * 1000:.0f} ms by hand")
        share = repeated_share(model.requests)
        print(f"Of {len(model.requests)} prompts, {share:.1%} repeats the start of the prompt before")


if __name__ == "__main__":
    main()
