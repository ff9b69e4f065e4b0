"""A decision stores what the figures count it as, and a run whether its ticket has moved."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column(
        "routing_decisions", sa.Column("counted_as", sa.Text(), nullable=False, server_default="none")
    )
    op.execute(
        """
        UPDATE routing_decisions SET counted_as = CASE
            WHEN tier <> 'none' AND NOT fallback THEN tier
            WHEN EXISTS (
                SELECT 1 FROM requests
                WHERE requests.id = routing_decisions.request_id AND requests.status = 'ignored'
            ) THEN 'ignored'
            WHEN EXISTS (
                SELECT 1 FROM model_calls
                WHERE model_calls.request_id = routing_decisions.request_id AND purpose = 'routing'
                    AND model_calls.created_at <= routing_decisions.created_at
            ) THEN 'llm'
            ELSE 'none'
        END
        """
    )
    op.create_index(
        op.f("ix_routing_decisions_workspace_id_counted_as_id"),
        "routing_decisions",
        ["workspace_id", "counted_as", "id"],
    )
    op.add_column("triage_runs", sa.Column("ticket_move", sa.Text(), nullable=True))
