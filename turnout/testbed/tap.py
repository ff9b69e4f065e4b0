"""Reads the Test Anything Protocol, whose producers disagree on what a test is."""

import re
from collections.abc import Iterator

from turnout.testbed.reports import Evidence, Results
from turnout.testbed.results import Status

FILE_HEADING = "# File: "  # ours, between the files of a runner that is given one at a time
_POINT = re.compile(r"( *)(not )?ok\b(?: \d+)?(?: -)? ?(.*)")
_DIRECTIVE = re.compile(r"(?<!\\)# *(skip|todo|time=)", re.IGNORECASE)
_PLAN = re.compile(r"^1\.\.\d+", re.MULTILINE)
_AVA_ERROR = re.compile(r"Uncaught exception in |.* (exited (with|due)|hook\b)|No tests found|Couldn.t find")


def is_tap(output: str) -> bool:
    return bool(_PLAN.search(output) and re.search(r"^(not )?ok\b", output, re.MULTILINE))


def any_producer(evidence: Evidence) -> Results:
    is_tape = re.search(r"^# tests \d+\n# pass  \d", evidence.output, re.MULTILINE)
    return tape(evidence) if is_tape else _nested(evidence.output, test_depth=0)


def node_tap(evidence: Evidence) -> Results:
    """The outermost points are files."""
    return _nested(evidence.output, test_depth=1)


def ava(evidence: Evidence) -> Results:
    for file, output in _by_file(evidence.output):
        for name, status in _nested(output, test_depth=0):
            if status == "failed" and _AVA_ERROR.match(name):
                yield file or name, "error"
            else:
                yield _joined(file, name), status
        if not _PLAN.search(output):
            yield file or "ava", "error"


def tape(evidence: Evidence) -> Results:
    """A comment opens a test, and its assertions follow. An exception ends the process there."""
    for file, output in _by_file(evidence.output):
        test, failures = None, 0
        for line in output.split("\n"):
            if _PLAN.match(line):
                break
            if line.startswith("# SKIP "):
                yield _joined(file, line.removeprefix("# SKIP ")), "skipped"
            elif line.startswith("# "):
                test, failures = _joined(file, line[2:]), 0
                yield test, "passed"
            elif test and (point := _POINT.match(line)) and not point[1] and _outcome(point)[1] == "failed":
                failures += 1  # each has a name, or one that always fails would hide the next
                yield test if failures == 1 else f"{test} (failure {failures})", "failed"
        else:
            if test:
                yield test, "failed"
            elif output.strip():
                yield file or "tape", "error"


def _nested(output: str, *, test_depth: int) -> Results:
    """A test is a subtest, or a point at `test_depth`. Deeper points are its assertions."""
    subtests: dict[int, str] = {}  # those that are open, by the depth of the point that will close them
    explained = False
    yaml_end = None
    for line in output.split("\n"):
        depth = (len(line) - len(line.lstrip(" "))) // 4
        if yaml_end:
            yaml_end = None if line.rstrip() == yaml_end else yaml_end
        elif re.fullmatch(r" +---\s*", line):
            yaml_end = line.rstrip().replace("---", "...")
        elif line.lstrip().startswith("# Subtest"):
            subtests[depth] = line.partition(":")[2].strip()
        elif point := _POINT.match(line):
            title, status = _outcome(point)
            name = _joined(*(subtests[each] for each in sorted(subtests) if each < depth), title)
            if depth < test_depth:
                if status == "failed" and not explained:
                    yield name, "error"
                explained = False
            elif depth == test_depth or depth in subtests:
                explained = explained or status == "failed"
                yield name, status
            subtests = {each: title for each, title in subtests.items() if each < depth}


def _outcome(point: re.Match[str]) -> tuple[str, Status]:
    title, *directive = _DIRECTIVE.split(point[3], maxsplit=1)
    title = title.strip().replace("\\#", "#") or point[0].strip().removeprefix("not ")
    if directive and directive[0] != "time=":
        return title, "skipped"
    return title, "failed" if point[2] else "passed"


def _by_file(output: str) -> Iterator[tuple[str, str]]:
    first, *rest = re.split(rf"^{FILE_HEADING}(.*)\n", output, flags=re.MULTILINE)
    return zip(rest[::2], rest[1::2], strict=True) if rest else iter([("", first)])


def _joined(*names: str) -> str:
    return "::".join(filter(None, names))
