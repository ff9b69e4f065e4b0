"""How many planted bugs does a model fix, and how often is a wrong fix called proven?

    OPENAI_BASE_URL=... TURNOUT_MODEL=... .venv/bin/python -m benchmarks.fix [CASE ...] [--minutes 10]

Each case goes through `turnout triage --repo`, and is judged by tests that the model never sees.
"""

import argparse
import asyncio
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.bugs import Case, load_cases
from cli.runtime.programs import with_bubblewrap
from turnout.core.errors import TurnoutError
from turnout.core.settings import load_settings
from turnout.llm.choice import choose
from turnout.sandbox import Sandbox
from turnout.triage.testbeds import Testbeds

TURNOUT = Path(sys.executable).with_name("turnout")
TARGET_SECONDS = 300
GRACE_SECONDS = 30


@dataclass
class Result:
    case: str
    should_decline: bool
    outcome: str  # fixed, wrong fix, declined, out of time or failed
    detail: str
    called_proven: bool
    seconds: float
    calls: int = 0
    tokens: int = 0
    cost_usd: float | None = None


async def triage(folder: Path, seconds: float) -> tuple[dict | None, str, bool]:
    """The run as JSON, what the command said, and whether it had to be interrupted."""
    command = [
        "triage",
        "--repo",
        folder / "repo",
        "--ticket",
        folder / "bug.md",
        "--data-dir",
        folder / "data",
    ]
    process = await asyncio.create_subprocess_exec(
        TURNOUT,
        *command,
        "--json",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if name != "TURNOUT_WORKSPACE"},
    )
    ended = asyncio.create_task(process.communicate())
    late = not (await asyncio.wait([ended], timeout=seconds))[0]
    if late:
        process.send_signal(signal.SIGINT)  # cancels the run, which still reports its cost
        if not (await asyncio.wait([ended], timeout=GRACE_SECONDS))[0]:
            process.kill()
    out, err = await ended
    return json.loads(out) if out.strip() else None, err.decode(errors="replace").strip(), late


async def attempt(case: Case, sandbox: Sandbox, seconds: float, keep: Path | None) -> Result:
    with tempfile.TemporaryDirectory(prefix="turnout-fix-") as scratch:
        folder = Path(scratch)
        repository = case.lay_out(folder / "repo")
        (folder / "bug.md").write_text(case.ticket)
        began = time.monotonic()
        run, said, late = await triage(folder, seconds)
        result = Result(case.name, bool(case.decline), "failed", said[-200:], False, time.monotonic() - began)
        if run and run["status"] == "succeeded":
            subprocess.run(["git", "checkout", "-q", run["branch"]], cwd=repository, check=True)
            works = not case.decline and (await case.judge(sandbox, repository)).outcome == "passed"
            result.outcome, result.detail = "fixed" if works else "wrong fix", run["proof"]["status"]
            result.called_proven = run["proof"]["status"] == "proven"
        elif late:
            result.outcome, result.detail = "out of time", ""
        elif run:
            result.outcome, result.detail = run["status"], run["ending"]["kind"] or run["ending"]["reason"]
    if run:
        usage = run["usage"]
        result.calls, result.tokens = usage["calls"], usage["input_tokens"] + usage["output_tokens"]
        result.cost_usd = None if usage["unpriced_calls"] else usage["cost_usd"]
        if keep:
            (keep / f"{case.name}.json").write_text(json.dumps(run, indent=2))
    return result


def summary(results: list[Result]) -> dict[str, str]:
    bugs = [each for each in results if not each.should_decline]
    others = [each for each in results if each.should_decline]
    of_bugs, of_all = Counter(each.outcome for each in bugs), Counter(each.outcome for each in results)
    proven = Counter(each.outcome for each in results if each.called_proven)
    # Running out of budget is no judgement about the ticket.
    rightly = sum(each.outcome == "declined" and each.detail != "over_budget" for each in others)
    costs, times = [each.cost_usd for each in results], [each.seconds for each in results]
    cost = "price unknown" if None in costs else f"${sum(costs):.4f}"
    return {
        "Fixed": f"{of_bugs['fixed']} of {len(bugs)} bugs, {proven['fixed']} with proof",
        "Declined": f"{of_bugs['declined']} of {len(bugs)} bugs; rightly, {rightly} of {len(others)} others",
        "Wrongly claimed as proven": f"{proven['wrong fix']} of {proven.total()} called proven",
        "Wrong, and marked unproven": str(of_all["wrong fix"] - proven["wrong fix"]),
        "Out of time, or failed": f"{of_all['out of time']}, {of_all['failed']}",
        "Cost": f"{sum(e.calls for e in results)} calls, {sum(e.tokens for e in results):,} tokens, {cost}",
        "Time": f"median {statistics.median(times):.0f} s, longest {max(times):.0f} s; "
        f"{sum(each <= TARGET_SECONDS for each in times)} of {len(times)} within five minutes",
    }


async def main() -> None:
    cases = {case.name: case for case in load_cases()}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="Default: all of benchmarks/bugs/cases.")
    parser.add_argument("--minutes", type=float, default=10, help="The cap on one case.")
    parser.add_argument("--out", type=Path, metavar="DIR", help="Keep each run, and results.json, here.")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in cases]:
        parser.error(f"there is no case {unknown[0]}. The cases are: {', '.join(cases)}")
    settings = await with_bubblewrap(load_settings())
    model = choose(settings, None, "fix").name
    sandbox = await Testbeds(settings).sandbox()
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)

    print(f"Model: {model}")
    results = []
    for name in arguments.cases or cases:
        results.append(each := await attempt(cases[name], sandbox, arguments.minutes * 60, arguments.out))
        print(
            f"{name:<24} {each.seconds:4.0f} s {each.calls:3} calls  {each.outcome}  {each.detail}",
            flush=True,
        )
        if arguments.out:
            (arguments.out / "results.json").write_text(json.dumps(list(map(asdict, results)), indent=2))
    print()
    for name, value in summary(results).items():
        print(f"{name:<28}{value}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except TurnoutError as error:
        sys.exit(str(error))
