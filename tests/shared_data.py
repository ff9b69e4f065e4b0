"""Public data that is kept beside the checkout, not in it."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("TURNOUT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

# CI must not skip: there, missing data makes the test fail.
needs_data = pytest.mark.skipif(
    not DATA.is_dir() and not os.environ.get("CI"), reason="needs the public data set (TURNOUT_TEST_DATA)"
)
