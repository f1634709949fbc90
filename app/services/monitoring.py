"""What operators watch about each policy."""

from dataclasses import dataclass

from app.services.serving.live import LiveState
from app.services.standing import standing_in
from app.services.status import training_state
from app.store import policies, trials, versions
from app.store.database import Connection, Database
from app.store.rows import PolicyRow
from neuralcb.answers import Trial


@dataclass(frozen=True)
class PolicyHealth:
    name: str
    records: int
    lag_records: int
    lag_seconds: float
    has_failed: bool
    failed_runs: int
    is_damaged: bool
    live_version: int | None
    model_age_seconds: float | None
    trial: Trial | None
    has_drift: bool


def policy_health(database: Database, live: LiveState) -> list[PolicyHealth]:
    with database.read() as connection:
        trained_at = versions.live_created_at(connection)
        rows = policies.page(connection, after="", limit=None)
        return [_health(connection, policy, trained_at.get(policy.id), live) for policy in rows]


def _health(connection: Connection, policy: PolicyRow, trained_at: float | None, live: LiveState) -> PolicyHealth:
    owed_since = policy.claimed_at if policy.lease_until else policy.due_at
    served, standing = live.policies.get(policy.name), standing_in(connection, policy)
    return PolicyHealth(
        name=policy.name,
        records=policy.records,
        lag_records=max(0, policy.records - policy.trained_records),
        lag_seconds=max(0, policy.now - (owed_since or policy.now)),
        has_failed=training_state(policy) == "failed",
        failed_runs=policy.failed_runs,
        is_damaged=bool(served and served.damaged_version),
        live_version=policy.live_version,
        model_age_seconds=None if trained_at is None else policy.now - trained_at,
        trial=trials.read(connection, policy, standing.calm_until) if policy.trial_id else None,
        has_drift=standing.drift is not None,
    )
