"""What set-up's checks found, when a connection was last polled, and why a trigger's poll failed."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "findings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("subject_id", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("checked_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("workspace_id", sa.Uuid(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name=op.f("fk_findings_workspace_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_findings")),
        sa.UniqueConstraint(
            "workspace_id", "subject", "subject_id", name=op.f("uq_findings_workspace_id_subject_subject_id")
        ),
        sqlite_autoincrement=True,
    )
    op.add_column("connections", sa.Column("polled_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("triggers", sa.Column("poll_failure", sa.JSON(none_as_null=True), nullable=True))
