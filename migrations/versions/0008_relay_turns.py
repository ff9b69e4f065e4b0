"""The relay serves workspaces in turn."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_index(
        "ix_requests_status_workspace_id_due_at", "requests", ["status", "workspace_id", "due_at"]
    )
    op.drop_index("ix_requests_status_due_at", "requests")
