"""A workspace's monthly budget, an agent's own model, and the reasoning that goes back with tool results."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("monthly_budget_usd", sa.Double(), nullable=True))
    op.add_column("agents", sa.Column("model", sa.Text(), nullable=True))
    op.add_column("thoughts", sa.Column("reasoning", sa.JSON(), nullable=True))
