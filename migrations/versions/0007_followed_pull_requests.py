"""A record for each pull request, and its revisions. Those that are open already wait until somebody asks."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("model_calls", sa.Column("revision", sa.Integer(), nullable=True))
    pulls = op.create_table(
        "pull_requests",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("following", sa.Text(), nullable=False),
        sa.Column("head_commit", sa.Text(), nullable=False),
        sa.Column("memory", sa.JSON(), nullable=False),
        sa.Column("changed_at", _TIME, nullable=False),
        sa.Column("due_at", _TIME, nullable=True),
        sa.Column("waiting_for", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("failed_looks", sa.Integer(), nullable=False),
        sa.Column("has_persons_commit", sa.Boolean(), nullable=False),
        sa.Column("merged_at", _TIME, nullable=True),
        sa.Column("workspace_id", sa.Uuid(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.ForeignKeyConstraint(["id"], ["triage_runs.id"], name=op.f("fk_pull_requests_id")),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name=op.f("fk_pull_requests_workspace_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pull_requests")),
    )
    op.create_index(
        op.f("ix_pull_requests_workspace_id_repository"), "pull_requests", ["workspace_id", "repository"]
    )
    op.create_index(op.f("ix_pull_requests_due_at"), "pull_requests", ["due_at"])
    op.create_table(
        "revisions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("by_person", sa.Boolean(), nullable=False),
        sa.Column("remarks", sa.JSON(), nullable=False),
        sa.Column("checks", sa.JSON(), nullable=False),
        sa.Column("fence", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.JSON(), nullable=True) for name in ("start", "progress", "submission", "proof")),
        *(
            sa.Column(name, sa.Text(), nullable=True)
            for name in ("parent_commit", "base_commit", "diff", "commit", "outcome", "reason", "unsaid")
        ),
        sa.Column("ended_at", _TIME, nullable=True),
        sa.Column("workspace_id", sa.Uuid(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["pull_requests.id"], name=op.f("fk_revisions_run_id")),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name=op.f("fk_revisions_workspace_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_revisions")),
        sa.UniqueConstraint("run_id", "number", name=op.f("uq_revisions_run_id_number")),
        sqlite_autoincrement=True,
    )
    _record_open_pulls(pulls)
    op.drop_column("triage_runs", "pull_checked_at")


def _record_open_pulls(pulls: sa.Table) -> None:
    runs = sa.table(
        "triage_runs",
        *map(sa.column, ("id", "head_commit", "pull_state")),
        *(sa.column(name, sa.JSON) for name in ("repository", "pull_request")),
        *(sa.column(name, _TIME) for name in ("created_at", "ended_at")),
        sa.column("workspace_id", sa.Uuid),
    )
    rows = [
        {
            "id": run.id,
            "workspace_id": run.workspace_id,
            "repository": run.repository["full_name"].lower(),
            "number": run.pull_request["number"],
            "following": "unasked",
            "head_commit": run.head_commit or "",
            "memory": {},
            "failed_looks": 0,
            "has_persons_commit": False,
            "created_at": run.ended_at or run.created_at,
            "changed_at": run.ended_at or run.created_at,
            "due_at": datetime.now(UTC),
        }
        for run in op.get_bind().execute(sa.select(runs).where(runs.c.pull_state == "open"))
    ]
    op.bulk_insert(pulls, rows)
