"""What is owed to a channel and what was posted there, people from a channel, and who may approve plans."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    _create(
        "channel_tasks",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("matter", sa.JSON(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_channel_tasks")),
        sa.UniqueConstraint("connection_id", "key", name=op.f("uq_channel_tasks_connection_id_key")),
        sa.UniqueConstraint("id", name=op.f("uq_channel_tasks_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_channel_tasks_connection_id_lane"), "channel_tasks", ["connection_id", "lane"])
    op.create_index(op.f("ix_channel_tasks_status_workspace_id"), "channel_tasks", ["status", "workspace_id"])
    _create(
        "channel_messages",
        sa.Column("marker", sa.Uuid(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("place", sa.Text(), nullable=True),
        sa.Column("posted_id", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("marker", name=op.f("pk_channel_messages")),
        sa.UniqueConstraint(
            "connection_id", "key", "part", name=op.f("uq_channel_messages_connection_id_key_part")
        ),
    )
    for table, flag in [("api_keys", "may_approve"), ("people", "may_approve"), ("triage_runs", "has_news")]:
        op.add_column(table, sa.Column(flag, sa.Boolean(), server_default=sa.false(), nullable=False))
    op.create_index(op.f("ix_triage_runs_has_news"), "triage_runs", ["has_news"])
    op.add_column("people", sa.Column("standing", sa.Text(), nullable=True))
    op.add_column("people", sa.Column("admitted_as", sa.Text(), nullable=True))


def _create(name: str, *own: Any, **options: Any) -> None:
    op.create_table(
        name,
        *own,
        sa.Column("connection_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Uuid(), nullable=True),
        sa.Column("workspace_id", sa.Uuid(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["connection_id"], ["connections.id"], name=op.f(f"fk_{name}_connection_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name=op.f(f"fk_{name}_request_id")),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name=op.f(f"fk_{name}_workspace_id")),
        **options,
    )
    op.create_index(op.f(f"ix_{name}_request_id"), name, ["request_id"])
