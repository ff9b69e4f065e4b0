"""How soon `turnout dev` is ready, and how soon a ticket has its pull request with the scripted model.

Run with `.venv/bin/python -m benchmarks.startup`. Exits 1 if a target is missed.
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.dev_stack import dev_stack
from cli.demo import project
from cli.demo.world import stand_ins
from cli.runtime.servers import TemporalServer

RUNS = 3
READY_SECONDS = 10
PULL_REQUEST_SECONDS = 15


async def once(folder: Path) -> dict[str, float]:
    start = time.perf_counter()
    async with TemporalServer(folder / "bare"):
        times = {"Temporal alone": time.perf_counter() - start}
    with stand_ins(folder / "github") as world:
        start = time.perf_counter()
        await asyncio.to_thread(by_hand, world.repository, folder / "clone")
        times["By hand"] = time.perf_counter() - start

        start = time.perf_counter()
        async with dev_stack(folder) as api:
            times["Ready"] = time.perf_counter() - start
            jira = await world.connect(api)
            body, headers = world.jira.delivery(issue := world.report_bug(), jira["webhook_secret"])
            start = time.perf_counter()
            await api.post(jira["webhook_url"], content=body, headers=headers)
            async with asyncio.timeout(120):
                while issue.status != "In Review":
                    await asyncio.sleep(0.02)
            times["Pull request"] = time.perf_counter() - start
            assert len(world.github.pulls(project.NAME)) == 1
    return times


def by_hand(remote: Path, clone: Path) -> None:
    """What no fix can do without: clone, run the tests before and after, and push."""
    subprocess.run(["git", "clone", "--quiet", remote, clone], check=True)
    for command in [[sys.executable, "-m", "unittest", "-q"]] * 2 + [
        ["git", "push", "-q", "origin", "HEAD:by-hand"]
    ]:
        subprocess.run(command, cwd=clone, check=True, capture_output=True)


async def main() -> bool:
    runs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(await once(Path(folder)))
    median = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    met = True
    for name, baseline, target in [
        ("Ready", "Temporal alone", READY_SECONDS),
        ("Pull request", "By hand", PULL_REQUEST_SECONDS),
    ]:
        ratio = median[name] / median[baseline]
        print(
            f"{name}: {median[name]:.1f} s (target {target}), "
            f"{ratio:.1f} times '{baseline}' ({median[baseline]:.2f} s)"
        )
        met &= median[name] <= target
    return met


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
