import sqlite3
from contextlib import closing

import asyncpg


async def run_script(database_url, sql):
    if database_url.startswith("sqlite"):
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(sql)
    else:
        connection = await asyncpg.connect(database_url)
        await connection.execute(sql)
        await connection.close()
