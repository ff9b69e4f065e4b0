"""A run keeps its ticket's project and the ids of its commands, which only the tracker can read."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("triage_runs", sa.Column("project_key", sa.Text(), nullable=False, server_default=""))
    op.add_column("triage_runs", sa.Column("handled_commands", sa.JSON(), nullable=True))
    runs = sa.table(
        "triage_runs",
        *map(sa.column, ("id", "mode", "issue_key", "project_key")),
        sa.column("ticket", sa.JSON),
    )
    connection = op.get_bind()
    # All of them are Jira's. A ticket that was moved has been read under its new key.
    keys = sa.select(runs.c.id, sa.func.coalesce(runs.c.ticket["key"].as_string(), runs.c.issue_key))
    for id, key in connection.execute(keys.where(runs.c.mode != "local")).all():
        connection.execute(sa.update(runs).where(runs.c.id == id).values(project_key=key.rpartition("-")[0]))
