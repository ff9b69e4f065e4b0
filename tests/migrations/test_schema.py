from contextlib import aclosing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from migrations.schema import require_current, upgrade
from turnout.core.db.base import Table
from turnout.core.db.database import Database
from turnout.core.errors import NotConfigured


def differences(session):
    return compare_metadata(MigrationContext.configure(session.connection()), Table.metadata)


async def test_the_migrations_make_the_schema_that_the_code_expects(database_url):
    async with aclosing(Database(database_url)) as db:
        with pytest.raises(NotConfigured, match="turnout migrate"):
            await require_current(db)
        assert [await upgrade(db), await upgrade(db)] == [True, False]
        async with db.read() as session:
            assert await session.run_sync(differences) == []


async def test_a_database_from_a_newer_release_is_left_alone(database_url):
    async with aclosing(Database(database_url)) as db:
        await upgrade(db)
        async with db.write() as session:
            await session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(NotConfigured, match="newer Turnout"):
            await upgrade(db)
