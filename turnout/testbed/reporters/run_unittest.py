"""Stands in for `python -m unittest` in the sandbox, and writes a line of JSON, [name, status], per test.

It runs on the repository's own Python, so it needs only the standard library.
"""

# ruff: noqa: N802
from __future__ import annotations

import inspect
import json
import os
import sys
import traceback
import unittest
from pathlib import Path
from typing import Any

REPORT = Path("/report/tests")
statuses: set[str] = set()


def report(name: str, status: str) -> None:
    statuses.add(status)
    with REPORT.open("a") as file:
        file.write(json.dumps([name, status]) + "\n")


class Recorder(unittest.TextTestResult):
    def record(self, test: Any, status: str) -> None:
        test = getattr(test, "test_case", test)  # a subtest counts towards its test
        module = sys.modules[type(test).__module__]
        if module.__name__.startswith("unittest."):  # stands for a failed import or setUpClass
            name, status = (
                test.id().replace("unittest.loader._FailedTest.", ""),
                status.replace("failed", "error"),
            )
        else:
            parts = (os.path.relpath(str(module.__file__)), type(test).__name__, test._testMethodName)
            name = "::".join(filter(None, parts))
        report(name, status)

    def record_exception(self, test: Any, error: Any) -> None:
        in_fixture = any(frame.name in ("setUp", "asyncSetUp") for frame in traceback.extract_tb(error[2]))
        self.record(test, "error" if in_fixture else "failed")

    def addSuccess(self, test: Any) -> None:
        super().addSuccess(test)
        self.record(test, "passed")

    def addFailure(self, test: Any, err: Any) -> None:
        self.record_exception(test, err)
        super().addFailure(test, err)

    def addError(self, test: Any, err: Any) -> None:
        self.record_exception(test, err)
        super().addError(test, err)

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        super().addSubTest(test, subtest, err)
        self.record(test, "failed" if err else "passed")

    def addSkip(self, test: Any, reason: str) -> None:
        super().addSkip(test, reason)
        self.record(test, "skipped")

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        super().addExpectedFailure(test, err)
        self.record(test, "skipped")

    def addUnexpectedSuccess(self, test: Any) -> None:
        super().addUnexpectedSuccess(test)
        self.record(test, "failed")


class Runner(unittest.TextTestRunner):
    resultclass: Any = Recorder


def load(file: Path) -> unittest.TestSuite:
    """Unlike unittest's own search, this finds tests in folders that have no __init__.py."""
    top = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    name = ".".join(file.relative_to(top).with_suffix("").parts)
    sys.modules.pop(name, None)  # another folder may have a file of the same name
    sys.path.insert(0, str(top))
    try:
        __import__(name)
    except unittest.SkipTest:
        return unittest.TestSuite()
    except Exception:
        traceback.print_exc()
        report(os.path.relpath(file), "error")
        return unittest.TestSuite()
    module, loader = sys.modules[name], unittest.TestLoader()
    # A repository that needed no pytest may gain its first test in pytest's style.
    functions = {
        title: staticmethod(each)
        for title, each in vars(module).items()
        if title.startswith("test") and inspect.isfunction(each) and not inspect.iscoroutinefunction(each)
        if each.__module__ == name and not each.__code__.co_argcount
    }
    case = type("", (unittest.TestCase,), {"__module__": name, **functions})
    return unittest.TestSuite([loader.loadTestsFromModule(module), loader.loadTestsFromTestCase(case)])


def main() -> None:
    sys.path[0] = str(Path.cwd())
    REPORT.touch()
    files = [Path(word) for word in sys.argv[1:] if word.endswith(".py") and Path(word).is_file()]
    if not files and any(not word.startswith("-") for word in sys.argv[1:]):
        unittest.main(module=None, testRunner=Runner, exit=False)
        return
    found = {file for name in ("test*.py", "*_test.py", "test*/__init__.py") for file in Path().rglob(name)}
    files = files or sorted(f for f in found if not any(p[0] == "." or p == "node_modules" for p in f.parts))
    Runner(verbosity=2).run(unittest.TestSuite(load(file.absolute()) for file in files))


if __name__ == "__main__":
    main()
    sys.exit(1 if statuses & {"failed", "error"} else 0)
