import pytest

from tests.sandboxes import sandbox  # noqa: F401
from tests.triage.checks import configure


@pytest.fixture
async def testing_team(one_team, sandbox):  # noqa: F811
    """A team whose repository's tests are run."""
    await configure(one_team, run_tests=True)
    return one_team


@pytest.fixture
def deployment(on_postgres):
    """A triage takes seconds, and the tests here that use `one_team` cover SQLite."""
    return on_postgres
