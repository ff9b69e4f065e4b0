"""A run counts its writes that got no answer, since one of them may land late."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column(
        "triage_runs", sa.Column("unanswered_writes", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column("triage_runs", sa.Column("unanswered_since", sa.DateTime(timezone=True), nullable=True))
    for column in ("unanswered_writes", "comment"):
        op.create_index(op.f(f"ix_triage_runs_{column}"), "triage_runs", [column])
