"""A run keeps its ticket's screenshots, and the model's description of the final diff."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("triage_runs", sa.Column("screenshots", sa.JSON(), nullable=True))
    op.add_column("triage_runs", sa.Column("submission", sa.JSON(), nullable=True))
