import logging

import pytest
import structlog
from redis.asyncio import Redis
from sqlalchemy import column, select, table

from cli.demo import project
from tests.actions.notes_http import notes_over_http
from tests.deployment import own_comments
from tests.tour import PRIVATE, Tour
from turnout.core.db.base import Table
from turnout.core.logs import configure_logging


@pytest.fixture
def log(capsys):
    """Gives what production would have logged, at its most talkative."""
    before, handlers = structlog.get_config(), logging.root.handlers[:]
    yield lambda: configure_logging("debug", as_json=True)
    structlog.configure(**before)
    logging.root.handlers = handlers


async def stored(db):
    async with db.read() as session:
        return {
            f"the table {name}": repr((await session.execute(select(*untyped(each).c))).all())
            for name, each in Table.metadata.tables.items()
        }


def untyped(typed):
    """A column's own type could hide a secret from `repr`."""
    return table(typed.name, *(column(each.name) for each in typed.c))


async def in_redis(url):
    async with Redis.from_url(url) as redis:
        read = {b"string": redis.get, b"stream": redis.xrange, b"hash": redis.hgetall}
        kinds = {key: await redis.type(key) async for key in redis.scan_iter()}
        return repr({key: kind in read and await read[kind](key) for key, kind in kinds.items()})


async def test_no_secret_reaches_a_log_a_history_a_stored_row_or_an_outside_service(
    on_sqlite, tmp_path, capsys, log
):
    log()
    async with on_sqlite.team(tmp_path) as team, notes_over_http() as notes:
        tour = await Tour.of(team, notes, tmp_path)
        histories = await tour.histories()
        places = await stored(team.services.db) | {
            "the log": capsys.readouterr().err,
            "Redis": await in_redis(on_sqlite.redis.url),
            "the histories": repr([event.SerializeToString() for each in histories for event in each.events]),
            "the prompts": repr(team.model.requests),
            "the comments": repr([own_comments(issue) for issue in team.jira.issues.values()]),
            "the pull requests": repr(
                [written_by_turnout(team, each) for each in team.github.pulls(project.NAME)]
            ),
        }

    # Each search must have something to search.
    assert all(PRIVATE in places[each] for each in ("the table requests", "Redis", "the prompts"))
    assert all("PILOT-2" in places[each] for each in ("the log", "the histories"))
    assert "Bearer" in places["the comments"] and "fix/PILOT-1" in places["the pull requests"]
    found = [
        (name, place) for name, secret in tour.secrets.items() for place in places if secret in places[place]
    ]
    assert found == []
    assert PRIVATE not in places["the histories"]


def written_by_turnout(team, pull):
    posts = [*team.github.issues(project.NAME).get(pull.number).comments, *pull.inline]
    return (
        pull.branch,
        pull.title,
        pull.body,
        [each.body for each in posts if each.author == team.github.login],
    )
