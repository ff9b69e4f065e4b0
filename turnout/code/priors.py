"""How likely a file is to be the one to fix, before the ticket is read."""

import re
from collections.abc import Sequence
from posixpath import dirname

import numpy as np

from turnout.code.languages import PROGRAM_SUFFIXES, SETTING_SUFFIXES, suffix_of
from turnout.core.bm25 import Scores

_TEST_NAME = re.compile(
    r"(^|/)(test_[^/]*|tests?\.py|conftest\.py)$|(_test|_spec|\.test|\.spec|[a-z\d]Tests?)\.\w+$"
)
_TEST_FOLDER = re.compile(r"(^|/)(test|testing)/")
_SIDE_FILE = re.compile(
    r"(^|/)(tests|__tests__|__mocks__|testdata|fixtures|e2e|vendor|third_party)/|\.d\.ts$"
    # Deeper down, as in com/example/, these are the names of packages.
    r"|^([^/]+/){0,2}(spec|docs?|examples?|benchmarks?)/"
)


def priors(paths: Sequence[str]) -> Scores:
    """Most fixes change the program itself, not its settings, tests or documentation."""
    suites = {_test_folder(path) for path in paths if _TEST_NAME.search(path)}
    weights = []
    for path in paths:
        suffix = suffix_of(path)
        kind = 1.0 if suffix in PROGRAM_SUFFIXES else 0.7 if suffix in SETTING_SUFFIXES else 0.5
        # Python finds tests by name, so a `test` folder with none is a library for testing.
        in_suite = (folder := _test_folder(path)) and (folder in suites or suffix != "py")
        weights.append(kind / 2 if in_suite or _TEST_NAME.search(path) or _SIDE_FILE.search(path) else kind)
    return np.array(weights)


def _test_folder(path: str) -> str:
    found = _TEST_FOLDER.search(path)
    return dirname(path[: found.end()]) if found else ""
