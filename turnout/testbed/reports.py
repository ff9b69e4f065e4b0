"""Reads each runner's report into pairs of a test's name and its status."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from pydantic import TypeAdapter

from turnout.core.storable import storable
from turnout.sandbox import CHECKOUT
from turnout.testbed.files import is_plain_path, read_text
from turnout.testbed.results import Status

MAX_REPORT_BYTES = 64 * 2**20
UNREADABLE = (ValueError, LookupError, TypeError, RecursionError, ElementTree.ParseError)
LINE = TypeAdapter[tuple[str, Status]](tuple[str, Status])
WORDS: dict[str, Status] = {
    **dict.fromkeys(("passed", "PASS", "ok"), "passed"),
    **dict.fromkeys(("failed", "FAIL", "FAILED"), "failed"),
}

Results = Iterator[tuple[str, Status]]


@dataclass(frozen=True)
class Evidence:
    report: str
    output: str
    tree: Path
    project_path: str


def ours(evidence: Evidence) -> Results:
    """The lines that the scripts in reporters/ write."""
    return map(LINE.validate_json, filter(None, evidence.report.split("\n")))


def pytest(evidence: Evidence) -> Results:
    return junit(evidence.report, error="error")


def surefire(evidence: Evidence) -> Results:
    paths = sorted(evidence.tree.rglob("surefire-reports/TEST-*.xml"))
    return junit_files(evidence, (str(path.relative_to(evidence.tree)) for path in paths))


def junit_files(evidence: Evidence, names: Iterable[str]) -> Results:
    for name in names:
        if is_plain_path(evidence.tree, name):
            xml = read_text(evidence.tree / name, MAX_REPORT_BYTES)
            if "<testsuite" in xml[:2000]:
                yield from junit(xml)


def junit(xml: str, *, error: Status = "failed") -> Results:
    """To most runners, an error is any exception in a test other than a failed assertion."""
    if "<!ENTITY" in xml:
        raise ValueError("a test report has no entities")
    for case in ElementTree.fromstring(xml).iter("testcase"):
        test = case.get("name", "")
        name = "::".join(filter(None, (case.get("classname"), test)))
        if case.find("error") is not None:
            is_whole_class = test in ("", "initializationError", case.get("classname"))
            yield name, "error" if is_whole_class else error
        elif case.find("failure") is not None:
            yield name, "failed"
        elif test:
            yield name, "passed" if case.find("skipped") is None else "skipped"


def jest(evidence: Evidence) -> Results:
    """Vitest writes the same format."""
    for file in json.loads(evidence.report)["testResults"]:
        path = storable(file["name"]).removeprefix(f"{CHECKOUT / evidence.project_path}/")
        statuses = [WORDS.get(test["status"], "skipped") for test in file["assertionResults"]]
        for test, status in zip(file["assertionResults"], statuses, strict=True):
            yield storable("::".join(filter(None, [path, *test["ancestorTitles"], test["title"]]))), status
        if file["status"] == "failed" and "failed" not in statuses:
            yield path, "error"


def go(evidence: Evidence) -> Results:
    """A package's name follows its tests."""
    tests: list[tuple[str, Status]] = []
    for line in evidence.output.splitlines():
        if test := re.search(r"--- (PASS|FAIL|SKIP): (\S{1,500}) \(", line):
            tests.append((test[2], WORDS.get(test[1], "skipped")))
        elif package := re.match(r"(ok  |FAIL)\t(\S+)", line):
            yield from ((f"{package[2]}::{name}", status) for name, status in tests)
            if package[1] == "FAIL" and all(status != "failed" for _, status in tests):
                yield package[2], "error"
            tests = []


def cargo(evidence: Evidence) -> Results:
    target = ""
    for line in evidence.output.splitlines():
        if binary := re.match(r" +Running (?:unittests )?(\S+) \(.*/(\w+)-\w+\)", line):
            target = f"{binary[2]}::{binary[1]}"
        elif crate := re.match(r" +Doc-tests (\S+)", line):
            target = crate[1]
        elif test := re.match(r"test (.+) \.\.\. (ok|FAILED|ignored)", line):
            # A documentation test keeps its name when lines are added above it.
            name = re.sub(r" \(line \d+\)| - should panic", "", test[1])
            yield f"{target}::{name}", WORDS.get(test[2], "skipped")
