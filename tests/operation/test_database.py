import asyncio
from contextlib import aclosing

from sqlalchemy import text

from turnout.core.db.database import TRUSTED_IDLE_SECONDS, Database


async def test_a_connection_that_was_cut_while_idle_is_replaced_unnoticed(postgres_url):
    async with aclosing(Database(postgres_url)) as db, aclosing(Database(postgres_url)) as operator:
        async with db.read() as session:
            first = await session.scalar(text("SELECT pg_backend_pid()"))
        async with operator.read() as session:
            assert await session.scalar(text(f"SELECT pg_terminate_backend({first}, 30000)"))
        await asyncio.sleep(TRUSTED_IDLE_SECONDS + 0.1)

        async with db.read() as session:
            assert await session.scalar(text("SELECT pg_backend_pid()")) != first
