"""Routing learns from conversations, knows who made a correction, and keeps a review queue."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("routing_lessons", sa.Column("user_id", sa.Text(), nullable=True))
    op.add_column("routing_lessons", sa.Column("previous_agent_id", sa.Integer(), nullable=True))
    op.add_column("routing_lessons", sa.Column("last_reply", sa.Text(), nullable=True))
    op.add_column("routing_classifiers", sa.Column("suspects", sa.JSON(), nullable=True))
    op.add_column(
        "routing_decisions", sa.Column("doubted", sa.Boolean(), nullable=False, server_default=sa.false())
    )
