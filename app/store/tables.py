"""The schema. Every change needs a migration in alembic/versions. Times are seconds since 1970."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
    }
)

_RowId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # SQLite numbers INTEGER keys alone
_Json = sa.JSON(none_as_null=True)  # not jsonb, which refuses NUL and rewrites numbers


def _id() -> sa.Column[Any]:
    return sa.Column("id", _RowId, primary_key=True)


def _policy_id(*, primary_key: bool = False) -> sa.Column[Any]:
    owner = sa.ForeignKey("policies.id", ondelete="CASCADE")
    return sa.Column("policy_id", _RowId, owner, nullable=False, primary_key=primary_key)


def _counter(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.BigInteger, nullable=False, default=0)


policies = sa.Table(
    "policies",
    metadata,
    _id(),  # never reused, unlike a name, so caches go by it
    sa.Column("name", sa.Text, unique=True),  # null while the policy is being deleted
    sa.Column("settings", _Json, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    # The log.
    _counter("records"),
    _counter("last_sequence"),  # not a database sequence, whose values commit out of order
    _counter("last_position"),  # of uploads, likewise
    _counter("removals"),
    # Training.
    _counter("generation"),  # raised by removals and learning settings; a run of an older one cannot publish
    sa.Column("erasures", sa.BigInteger, nullable=False, server_default="0"),  # how often one raised `generation`
    sa.Column("restarts", sa.BigInteger, nullable=False, server_default="0"),  # runs in a row that erasures came upon
    _counter("refits_asked"),
    _counter("trained_records"),
    sa.Column("due_at", sa.Double),  # when the next run is owed
    sa.Column("claimed_at", sa.Double),
    _counter("lease_token"),
    sa.Column("lease_until", sa.Double),  # in the past if the worker died
    sa.Column("progress", sa.Double),
    sa.Column("error", sa.Text),
    _counter("failed_runs"),
    _counter("interruptions"),  # how many workers in a row have died during the run
    # Models. The live one is the pinned one, or else the promoted one.
    sa.Column("latest_version", sa.Integer),
    sa.Column("promoted_version", sa.Integer),
    sa.Column("pinned_version", sa.Integer),
    # How often `proven` has been asked since the last promotion: in how many rounds, and how often in the latest.
    sa.Column("proof_rounds", sa.BigInteger, nullable=False, server_default="0"),
    _counter("proof_looks"),
    sa.Column("proof_sequence", sa.BigInteger, nullable=False, server_default="0"),  # where that round began
    sa.Column("trial_id", sa.BigInteger),  # the one that is running
    sqlite_autoincrement=True,
)

# What a policy's uploads have held, so that checking a new one does not read them all.
vocabularies = sa.Table(
    "vocabularies",
    metadata,
    _policy_id(primary_key=True),
    sa.Column("flat_columns", _Json),
    sa.Column("actions", _Json, nullable=False),  # may still list some whose records were removed
)

uploads = sa.Table(
    "uploads",
    metadata,
    _id(),
    _policy_id(),
    # staged, then stored, then perhaps discarded. A `tracked` one holds records made of tracked decisions.
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("touched_at", sa.Double, nullable=False),
    sa.Column("position", sa.BigInteger),
    sa.Column("first_sequence", sa.BigInteger),
    _counter("records"),  # that it added, numbered from there on
    _counter("event_ids"),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("request_hash", sa.Text),
    sa.Column("body_bytes", sa.BigInteger),  # with body_hash, set where a repeat could not be told otherwise
    sa.Column("body_hash", sa.Text),
    sa.Column("flat_columns", _Json),
    sa.Column("answer", _Json),
    sa.Column("remarks", _Json),  # the answer's errors and warnings, which quote the file, and so go with an erasure
    sa.Column("skipped", _Json),  # how many bad records each action had; null if there were none
    sa.Column("file_name", sa.Text),
    sa.Column("columns", _Json),  # the choices that it was read with; null for an upload of format 1
    sa.Column("column_changes", _Json),  # what it did to the policy's `columns`, so that this can be undone
    sa.UniqueConstraint("policy_id", "idempotency_key"),
    sa.Index(None, "policy_id", "position"),
    sa.Index(None, "policy_id", "state", "position"),  # live traffic adds `tracked` ones by the thousand
    sa.Index(None, "policy_id", "body_bytes"),
    sqlite_autoincrement=True,
)

# Hashes of some rows of each recent upload, by which a later file is known to hold them again.
sketches = sa.Table(
    "sketches",
    metadata,
    sa.Column("upload_id", sa.ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
    _policy_id(),
    sa.Column("position", sa.BigInteger, nullable=False),  # the upload's
    sa.Column("has_ids", sa.Boolean, nullable=False),  # whether all its records have event ids
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Index(None, "policy_id", "position"),
)

# Records are kept some thousand at a time, as Parquet.
chunks = sa.Table(
    "chunks",
    metadata,
    _id(),
    _policy_id(),
    sa.Column("upload_id", sa.ForeignKey("uploads.id"), index=True),  # null unless it is that upload's alone
    sa.Column("ordinal", sa.BigInteger, nullable=False),  # records before it in its upload
    sa.Column("first_sequence", sa.BigInteger),  # null while the chunk is not part of the log
    sa.Column("span", sa.Integer, nullable=False),  # sequence numbers used; more than `records` after a removal
    sa.Column("records", sa.Integer, nullable=False),
    sa.Column("oldest_timestamp", sa.Double, nullable=False),
    # So that a run can split a log without reading it. The first is the sum of the weights less `records`.
    sa.Column("extra_weight", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("has_units", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index(None, "policy_id", "first_sequence"),
    sqlite_autoincrement=True,
)

# Large values have tables of their own, because SQLite rewrites a whole row to change one field.
chunk_files = sa.Table(
    "chunk_files",
    metadata,
    sa.Column("chunk_id", sa.ForeignKey("chunks.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# One row for each upload that holds a record with an event id. The record lies in one chunk.
events = sa.Table(
    "events",
    metadata,
    sa.Column("policy_id", _RowId, primary_key=True),
    sa.Column("event_id", sa.Text, primary_key=True),
    sa.Column("upload_id", sa.ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("chunk_id", sa.BigInteger, nullable=False),
    sa.Column("digest", sa.BigInteger, nullable=False),
    sa.Index(None, "upload_id", "chunk_id"),  # and no other, since each adds a tenth to an upload's time
    sqlite_with_rowid=False,
)

models = sa.Table(
    "models",
    metadata,
    _id(),
    _policy_id(),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("generation", sa.BigInteger, nullable=False),
    sa.Column("last_sequence", sa.BigInteger, nullable=False),
    sa.Column("verdict", sa.Text),  # null for a model that was fitted on its whole log
    sa.Column("summary", sa.Text),
    sa.Column("held_back", sa.Text),  # why it did not go live
    sa.Column("saw_removed", sa.Boolean, nullable=False, default=False),
    sa.Column("saw_erased", sa.Boolean, nullable=False, default=False),
    sa.Column("change", _Json),  # see changes.py; null while the log is of one period
    sa.Column("went_live_at", sa.Double),
    sa.UniqueConstraint("policy_id", "version"),
    sqlite_autoincrement=True,
)

model_files = sa.Table(
    "model_files",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("report", _Json, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    _policy_id(primary_key=True),
    sa.Column("cursor", _Json, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

decisions = sa.Table(
    "decisions",
    metadata,
    _policy_id(primary_key=True),
    sa.Column("event_id", sa.Text, primary_key=True),
    sa.Column("state", sa.Text, nullable=False),  # open, then recorded or unanswered
    sa.Column("decided_at", sa.Double, nullable=False),
    sa.Column("closes_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False),  # when the worker closes it or, once closed, forgets it
    sa.Column("default_reward", sa.Double),
    sa.Column("reward", sa.Double),
    sa.Column("answer", _Json, nullable=False),
    sa.Column("record", _Json),  # without the reward; null once closed
    sa.Column("outcomes", sa.Text),  # JSON in one spelling, so that a repeated reward is told by comparing it
    sa.Column("trial_id", sa.BigInteger),  # that of the settings which it was decided by
    sa.Column("has_baseline", sa.Boolean),  # without one, it is in neither group of the trial
    sa.Index(None, "policy_id", "state", "due_at"),
    sa.Index(None, "policy_id", "decided_at"),
)

# One that its policy no longer names has ended, and is swept away.
trials = sa.Table(
    "trials",
    metadata,
    _id(),
    _policy_id(),
    sa.Column("since", sa.Double, nullable=False),
    sa.Column("control_share", sa.Double, nullable=False),
    sa.Column("counted_until", sa.Double),  # when the newest decision that counts was made
    sa.Column("is_behind", sa.Boolean, nullable=False, default=False),  # whether the worker may find more to count
    sa.Column("sums", sa.Text),  # as TrialSums writes them
    sa.Index(None, "policy_id"),
    sqlite_autoincrement=True,
)


def _trial_id() -> sa.Column[Any]:
    return sa.Column("trial_id", sa.ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True)


# A trial's closed decisions. They outlast their rows in `decisions`, so that an erasure can take them out of the sums.
trial_decisions = sa.Table(
    "trial_decisions",
    metadata,
    _trial_id(),
    sa.Column("event_id", sa.Text, primary_key=True),
    sa.Column("decided_at", sa.Double, nullable=False),
    sa.Column("unit", sa.BigInteger),  # a hash
    sa.Column("is_control", sa.Boolean, nullable=False),
    sa.Column("reward", sa.Double),  # null if it closed unanswered
    sa.Column("outcomes", sa.Text),
    sa.Column("is_counted", sa.Boolean, nullable=False),
    sa.Index(None, "trial_id", "is_counted", "decided_at"),
    sqlite_with_rowid=False,
)

trial_units = sa.Table(
    "trial_units",
    metadata,
    _trial_id(),
    sa.Column("unit", sa.BigInteger, primary_key=True),
    sa.Column("totals", sa.Text, nullable=False),  # of its counted decisions: a Unit, as JSON
    sqlite_with_rowid=False,
)

# How many tracked decisions closed without making a record. It outlasts their own rows.
unanswered = sa.Table(
    "unanswered",
    metadata,
    _policy_id(primary_key=True),
    sa.Column("day", sa.Integer, primary_key=True),  # of the decisions, since 1970, so that erasing by age finds them
    sa.Column("action", sa.Text, primary_key=True),
    sa.Column("decisions", sa.BigInteger, nullable=False),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("roles", _Json, nullable=False),
    sa.Column("policies", _Json),  # null for all
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),  # the row stays, so that revoking the last key does not open the service
    sa.Index(
        None,
        "name",
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    ),
)
