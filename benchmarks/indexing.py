"""Time and memory to index Django and answer one ticket, at its own size and at ten times that."""

import argparse
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from releases import RELEASES, release

from turnout.code.index import CodeIndex
from turnout.code.languages import PYTHON

TICKET = ("QuerySet.only() crashes on proxy models", "It happens after select_related() on a foreign key.")
Job = Callable[[Path, Path], int]


def parse_only(root: Path, _cache: Path) -> int:
    """The baseline, which no index of symbols can beat from cold: parse each Python file and keep nothing."""
    return sum(bool(PYTHON.parse(file.read_bytes())) for file in root.rglob("*.py"))


def index_and_locate(root: Path, cache: Path) -> int:
    index = CodeIndex.of(root, cache=cache)
    index.locate(*TICKET)
    return index.parsed


def _timed(job: Job, root: Path, cache: Path) -> tuple[int, float, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    parsed = job(root, cache)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return parsed, time.perf_counter() - wall, time.process_time() - cpu, peak / 1e6


def _in_new_process(job: Job, root: Path, cache: Path) -> tuple[int, float, float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_timed, job, root, cache).result()


def _copy(source: Path, root: Path, copies: int) -> None:
    """Each copy's files differ, or the cache would parse them only once."""
    for number in range(copies):
        target = shutil.copytree(source, root / f"copy{number}")
        for file in target.rglob("*"):
            if file.is_file() and file.stat().st_size:
                with file.open("ab") as stream:
                    stream.write(b"\n" * number)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=Path, default=RELEASES, help="where Django is unpacked")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    options = parser.parse_args()
    django = release("django", "4.0", options.releases)

    print(f"{'size':<6}{'job':<18}{'parsed':>8}{'wall s':>8}{'CPU s':>8}{'/ baseline':>12}{'peak MB':>9}")
    for copies in options.copies:
        with tempfile.TemporaryDirectory() as scratch:
            root, cache = Path(scratch, "code"), Path(scratch, "cache")
            _copy(django, root, copies)
            rows = {
                "parse only": _in_new_process(parse_only, root, cache),
                "cold": _in_new_process(index_and_locate, root, cache),
            }
            with (root / "copy0/django/db/models/query.py").open("a") as stream:
                stream.write("\ndef added(): ...\n")
            rows["one file changed"] = _in_new_process(index_and_locate, root, cache)
        for job, (parsed, wall, cpu, peak) in rows.items():
            ratio = cpu / rows["parse only"][2]
            print(f"{f'{copies}x':<6}{job:<18}{parsed:>8}{wall:>8.2f}{cpu:>8.2f}{ratio:>12.2f}{peak:>9.0f}")


if __name__ == "__main__":
    main()
