import pytest

from tests.actions.desk import Desk
from tests.actions.notes_http import notes_over_http


@pytest.fixture
async def desk(one_team):
    return await Desk.of(one_team)


@pytest.fixture
async def any_desk(team):
    """On each database."""
    return await Desk.of(team)


@pytest.fixture
async def member(desk):
    async with desk.team.deployment.client(await desk.team.member()) as api:
        yield api


@pytest.fixture
async def notes():
    async with notes_over_http() as notes:
        yield notes
