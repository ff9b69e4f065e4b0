"""Documents have versions, and can be copies of a repository's folder."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "document_folders",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("repository_id", sa.Integer(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=True),
        sa.Column("synced_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("failure", sa.Text(), nullable=True),
        sa.Column("unread", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("workspace_id", sa.Uuid(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_document_folders_repository_id")
        ),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name=op.f("fk_document_folders_workspace_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_document_folders")),
        sqlite_autoincrement=True,
    )
    op.add_column("documents", sa.Column("version", sa.Integer(), nullable=False, server_default="1"))
    # Inline, since SQLite could add a separate constraint only by copying the table.
    for column, table in (("replaced_by", "documents"), ("folder_id", "document_folders")):
        op.execute(
            f"ALTER TABLE documents ADD COLUMN {column} INTEGER "
            f"CONSTRAINT fk_documents_{column} REFERENCES {table} (id)"
        )
        op.create_index(op.f(f"ix_documents_{column}"), "documents", [column])
