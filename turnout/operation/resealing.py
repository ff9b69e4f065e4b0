"""Encrypts every stored secret with the newest key, so that the older keys can be dropped."""

from typing import Any

from sqlalchemy import Column, select, update

from turnout.core.db.base import Table
from turnout.core.db.database import Database
from turnout.workspaces.cipher import Cipher

BATCH = 200


def sealed_columns() -> list[Column[Any]]:
    tables = Table.metadata.sorted_tables
    return [column for table in tables for column in table.c if column.name.startswith("sealed_")]


async def reseal(db: Database, cipher: Cipher) -> int:
    """How many needed it. Safe to interrupt, and to run beside the API and the workers."""
    changed = 0
    for column in sealed_columns():
        table, key = column.table, column.table.primary_key.columns
        stale = select(column, table.c.workspace_id, *key).where(~column.startswith(f"{cipher.key_name}:"))
        while True:
            async with db.write() as session:
                rows = (await session.execute(stale.limit(BATCH).with_for_update(key_share=True))).all()
                for sealed, workspace_id, *id in rows:
                    resealed = cipher.seal(cipher.open(sealed, workspace_id), workspace_id)
                    this_row = (part == value for part, value in zip(key, id, strict=True))
                    await session.execute(update(table).where(*this_row).values({column: resealed}))
            if not rows:
                break
            changed += len(rows)
    return changed
