"""People, the record of changes, sessions that can be listed, and who made a key."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("created_by", sa.Text(), nullable=True))
    op.add_column("connections", sa.Column("registered_at_url", sa.Text(), nullable=True))
    _create_owned(
        "people",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("removed_at", sa.DateTime(timezone=True), nullable=True),
        sa.UniqueConstraint("workspace_id", "user_id", name=op.f("uq_people_workspace_id_user_id")),
    )
    _create_owned(
        "changes",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject_id", sa.Integer(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("fields", sa.JSON(), nullable=False),
    )
    op.create_index(op.f("ix_changes_workspace_id_id"), "changes", ["workspace_id", "id"])
    _number_the_passes()


def _number_the_passes() -> None:
    """SQLite cannot change a primary key, so the table is made anew. Nobody is signed out."""
    old = sa.Table("sign_in_passes", sa.MetaData(), autoload_with=op.get_bind())
    rows = op.get_bind().execute(sa.select(old).order_by(old.c.created_at)).all()
    op.drop_table("sign_in_passes")
    _create_owned(
        "sign_in_passes",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key_hash", sa.Text(), nullable=True),
        sa.Column("person", sa.JSON(), nullable=True),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("user_agent", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("token_hash", name=op.f("uq_sign_in_passes_token_hash")),
    )
    op.create_index(op.f("ix_sign_in_passes_expires_at"), "sign_in_passes", ["expires_at"])
    new = sa.Table("sign_in_passes", sa.MetaData(), autoload_with=op.get_bind())
    for row in rows:
        theirs = {"user_id": row.person["user"]["id"]} if row.person else {"person": sa.null()}
        op.get_bind().execute(sa.insert(new).values(row._asdict() | theirs))


def _create_owned(name: str, *parts: Any) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.Integer(), nullable=False),
        *parts,
        sa.Column("workspace_id", sa.Uuid(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name=op.f(f"fk_{name}_workspace_id")),
        sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{name}")),
        sqlite_autoincrement=True,
    )
