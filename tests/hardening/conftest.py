import pytest

from tests.actions.notes_http import notes_over_http
from tests.tour import Tour


@pytest.fixture
async def tour(on_postgres, tmp_path):
    """On PostgreSQL, which refuses more than SQLite does."""
    async with on_postgres.team(tmp_path) as team, notes_over_http() as notes:
        yield await Tour.of(team, notes, tmp_path)
