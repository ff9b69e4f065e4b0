"""A connection's failures, and how long it is left alone."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("connections", sa.Column("failures", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("connections", sa.Column("last_failure", sa.Text(), nullable=True))
    op.add_column("connections", sa.Column("paused_until", sa.DateTime(timezone=True), nullable=True))
