"""Runs Django's own `test` command, and records each test as run_unittest.py does."""

import runpy
import sys
import unittest
from pathlib import Path

from run_unittest import REPORT, Recorder  # type: ignore[import-not-found]

if __name__ == "__main__":
    REPORT.touch()
    unittest.TextTestRunner.resultclass = Recorder
    del sys.argv[0]
    if sys.argv[0].endswith(".py"):
        sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        sys.path[0] = str(Path.cwd())
        runpy.run_module("django", run_name="__main__")
