"""What queries return. A field is named after its column, and `tables.py` says what it means."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from neuralcb.answers import Verdict


def select(kind: type[NamedTuple], table: sa.Table, **computed: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
    """A query for the fields of `kind` in their order, so that `kind(*row)` holds each result."""
    return sa.select(*(computed[name].label(name) if name in computed else table.c[name] for name in kind._fields))


class PolicyRow(NamedTuple):
    """A policy that is not being deleted."""

    id: int
    name: str
    settings: dict[str, Any]
    records: int
    last_sequence: int
    last_position: int
    removals: int
    generation: int
    erasures: int
    restarts: int
    refits_asked: int
    trained_records: int
    due_at: float | None
    claimed_at: float | None
    lease_token: int
    lease_until: float | None
    progress: float | None
    error: str | None
    failed_runs: int
    interruptions: int
    latest_version: int | None
    promoted_version: int | None
    pinned_version: int | None
    proof_rounds: int
    proof_looks: int
    proof_sequence: int
    trial_id: int | None
    live_version: int | None  # the pinned one, or else the promoted one
    now: float  # the database's clock when the row was read


class ServingRow(NamedTuple):
    """What decisions need of a policy."""

    id: int
    name: str
    settings_text: str  # comparing it is cheaper than parsing it, and this is polled beside decisions
    live_version: int | None
    trial_id: int | None


class UploadRow(NamedTuple):
    """An upload that is stored."""

    id: int
    touched_at: float
    position: int
    first_sequence: int
    records: int
    request_hash: str | None
    answer: dict[str, Any]
    remarks: dict[str, Any] | None
    file_name: str | None
    columns: dict[str, Any] | None
    column_changes: list[list[Any]] | None


class FingerprintRow(NamedTuple):
    """An upload whose body a later one may repeat."""

    id: int
    body_bytes: int
    body_hash: str


class ChunkRow(NamedTuple):
    """A chunk that is part of a log."""

    id: int
    upload_id: int | None
    first_sequence: int
    span: int
    records: int
    extra_weight: int
    has_units: bool


class EventRow(NamedTuple):
    event_id: str
    digest: int
    chunk_id: int


class VersionRow(NamedTuple):
    version: int
    created_at: float
    generation: int
    verdict: Verdict | None
    summary: str | None
    held_back: str | None
    saw_removed: bool
    change: dict[str, Any] | None


class CheckpointRow(NamedTuple):
    cursor: dict[str, Any]
    content: bytes


class RewardRow(NamedTuple):
    """What settles whether a tracked decision can take a reward."""

    policy_id: int
    event_id: str
    state: str
    closes_at: float
    reward: float | None
    outcomes: str | None
    now: float


class ClosingRow(NamedTuple):
    """A tracked decision that is about to close."""

    event_id: str
    decided_at: float
    answer: dict[str, Any]
    record: dict[str, Any]
    reward: float | None  # or else the default one
    outcomes: str | None
    trial_id: int | None
    has_baseline: bool | None


class ClosedRow(NamedTuple):
    """A tracked decision whose reward is final."""

    decided_at: float
    answer: dict[str, Any]
    reward: float | None  # None if it closed unanswered


class TrialRow(NamedTuple):
    id: int
    since: float
    control_share: float
    counted_until: float | None
    sums: str | None


class TrialDecisionRow(NamedTuple):
    event_id: str
    decided_at: float
    unit: int | None
    is_control: bool
    reward: float | None
    outcomes: str | None
    is_counted: bool


class KeyRow(NamedTuple):
    sha256: str
    name: str
    roles: list[str]
    policies: list[str] | None
    created_at: float
    revoked_at: float | None
