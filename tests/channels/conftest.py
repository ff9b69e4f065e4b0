import pytest

from tests.slack import slack_of


@pytest.fixture
async def slack(one_team):
    async with slack_of(one_team) as slack:
        yield slack
