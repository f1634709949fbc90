"""Chunks with typed columns, units and weights, models of format 2, counts of lost records, and rounds of proof.

What is stored stays as it is. The revision also keeps a release that cannot read the new chunks from starting on them.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("chunks", sa.Column("extra_weight", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("chunks", sa.Column("has_units", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("change", sa.JSON(none_as_null=True)))
    op.add_column("policies", sa.Column("proof_rounds", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("policies", sa.Column("proof_sequence", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("policies", sa.Column("erasures", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("policies", sa.Column("restarts", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("uploads", sa.Column("skipped", sa.JSON(none_as_null=True)))
    op.add_column("uploads", sa.Column("file_name", sa.Text))
    op.add_column("uploads", sa.Column("columns", sa.JSON(none_as_null=True)))
    op.add_column("uploads", sa.Column("column_changes", sa.JSON(none_as_null=True)))
    op.create_index("ix_uploads_policy_id_state_position", "uploads", ["policy_id", "state", "position"])
    op.drop_index("ix_events_chunk_id", "events")
    op.create_table(
        "sketches",
        sa.Column("upload_id", row_id, nullable=False),
        sa.Column("policy_id", row_id, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("has_ids", sa.Boolean, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("upload_id", name="pk_sketches"),
        sa.ForeignKeyConstraint(["upload_id"], ["uploads.id"], name="fk_sketches_upload_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["policy_id"], ["policies.id"], name="fk_sketches_policy_id", ondelete="CASCADE"),
    )
    op.create_index("ix_sketches_policy_id_position", "sketches", ["policy_id", "position"])
    op.create_table(
        "unanswered",
        sa.Column("policy_id", row_id, nullable=False),
        sa.Column("day", sa.Integer, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("decisions", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("policy_id", "day", "action", name="pk_unanswered"),
        sa.ForeignKeyConstraint(["policy_id"], ["policies.id"], name="fk_unanswered_policy_id", ondelete="CASCADE"),
    )
    _add_trials(row_id)


def _add_trials(row_id: sa.BigInteger) -> None:
    op.add_column("policies", sa.Column("trial_id", sa.BigInteger))
    op.add_column("decisions", sa.Column("outcomes", sa.Text))
    op.add_column("decisions", sa.Column("trial_id", sa.BigInteger))
    op.add_column("decisions", sa.Column("has_baseline", sa.Boolean))
    op.drop_index("ix_decisions_state_due_at", "decisions")
    op.drop_index("ix_decisions_policy_id_closes_at", "decisions")
    op.create_index("ix_decisions_policy_id_state_due_at", "decisions", ["policy_id", "state", "due_at"])
    op.create_table(
        "trials",
        sa.Column("id", row_id, nullable=False),
        sa.Column("policy_id", row_id, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("control_share", sa.Double, nullable=False),
        sa.Column("counted_until", sa.Double),
        sa.Column("is_behind", sa.Boolean, nullable=False),
        sa.Column("sums", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_trials"),
        sa.ForeignKeyConstraint(["policy_id"], ["policies.id"], name="fk_trials_policy_id", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_trials_policy_id", "trials", ["policy_id"])
    op.create_table(
        "trial_decisions",
        sa.Column("trial_id", row_id, nullable=False),
        sa.Column("event_id", sa.Text, nullable=False),
        sa.Column("decided_at", sa.Double, nullable=False),
        sa.Column("unit", sa.BigInteger),
        sa.Column("is_control", sa.Boolean, nullable=False),
        sa.Column("reward", sa.Double),
        sa.Column("outcomes", sa.Text),
        sa.Column("is_counted", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("trial_id", "event_id", name="pk_trial_decisions"),
        sa.ForeignKeyConstraint(["trial_id"], ["trials.id"], name="fk_trial_decisions_trial_id", ondelete="CASCADE"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_trial_decisions_trial_id_is_counted_decided_at", "trial_decisions", ["trial_id", "is_counted", "decided_at"]
    )
    op.create_table(
        "trial_units",
        sa.Column("trial_id", row_id, nullable=False),
        sa.Column("unit", sa.BigInteger, nullable=False),
        sa.Column("totals", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("trial_id", "unit", name="pk_trial_units"),
        sa.ForeignKeyConstraint(["trial_id"], ["trials.id"], name="fk_trial_units_trial_id", ondelete="CASCADE"),
        sqlite_with_rowid=False,
    )
