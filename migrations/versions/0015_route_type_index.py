"""Lets the list of recipes and orchestrations skip the decisions that led to an agent, or nowhere."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_index(
        op.f("ix_routing_decisions_workspace_id_route_type"),
        "routing_decisions",
        ["workspace_id", "route_type"],
    )
