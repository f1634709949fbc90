"""Who may train a policy. A worker holds a lease, and every write that it makes checks the lease's token."""

from typing import Any

import sqlalchemy as sa

from app.store import policies as policy_rows
from app.store import tracking
from app.store.database import Connection, Database, now
from app.store.rows import PolicyRow
from app.store.tables import policies
from neuralcb.errors import Conflict, NotFound
from neuralcb.learners.learner import Interrupted

_CLAIMABLE = policies.c.name.is_not(None) & (
    (policies.c.lease_until.is_(None) & (policies.c.due_at <= now())) | (policies.c.lease_until < now())
)

_MOST_RESTARTS = 2


class RunSuperseded(Interrupted):
    """The lease was lost, the policy was deleted, or the run's records or settings are outdated."""


def claim(database: Database, seconds: float) -> PolicyRow | None:
    """Take a policy that is owed a run, or whose worker died. Return its row as of the claim."""
    # The policy served longest ago goes first, so a busy one starves no other.
    waiting = sa.select(policies.c.id).where(_CLAIMABLE).order_by(policies.c.claimed_at.nulls_first(), policies.c.id)
    with database.read() as connection:
        candidates = connection.scalars(waiting.limit(10)).all()
    for policy_id in candidates:
        # Of two workers that chose the same policy, the condition lets only the first through.
        take = policies.update().where(policies.c.id == policy_id, _CLAIMABLE)
        lease = {"lease_token": policies.c.lease_token + 1, "lease_until": now() + seconds, "claimed_at": now()}
        interruptions = sa.case((policies.c.lease_until.is_(None), 0), else_=policies.c.interruptions + 1)
        take = take.values(due_at=None, progress=0.0, interruptions=interruptions, **lease)
        with database.write() as connection:
            if policy_rows.lock_if_free(connection, policy_id) and connection.execute(take).rowcount:
                return policy_rows.lock(connection, policy_id)
    return None


def lock_if_current(connection: Connection, claimed: PolicyRow) -> PolicyRow:
    """Lock the policy for the run that claimed it. Raises RunSuperseded if that run may no longer write."""
    try:
        policy = policy_rows.lock(connection, claimed.id)
    except NotFound:
        raise RunSuperseded from None
    forgiven = policy.erasures - claimed.erasures if outlasts_erasures(claimed) else 0
    is_outdated = policy.generation != claimed.generation + forgiven
    if policy.lease_until is None or policy.lease_token != claimed.lease_token or is_outdated:
        raise RunSuperseded
    return policy


def outlasts_erasures(claimed: PolicyRow) -> bool:
    """Whether this run goes on when records are erased.

    If erasures come faster than a refit, starting again each time would keep the live model for ever, and with it all
    that it learned from erased records.
    """
    return claimed.restarts >= _MOST_RESTARTS


def renew(database: Database, claimed: PolicyRow, seconds: float, progress: float) -> None:
    with database.write() as connection:
        lock_if_current(connection, claimed)
        policy_rows.change(connection, claimed.id, lease_until=now() + seconds, progress=progress)


def finish(connection: Connection, claimed: PolicyRow, records: int) -> None:
    restarts = sa.case((policies.c.erasures == claimed.erasures, 0), else_=policies.c.restarts)
    _release(connection, claimed, trained_records=records, error=None, restarts=restarts)


def fail(database: Database, claimed: PolicyRow, reason: str) -> None:
    with database.write() as connection:
        _release(connection, claimed, error=reason, failed_runs=policies.c.failed_runs + 1)


def give_back(database: Database, claimed: PolicyRow) -> None:
    """Leave the run owed, for any worker to take at once."""
    with database.write() as connection:
        _release(connection, claimed, due_at=policy_rows.due_within(0))


def _release(connection: Connection, claimed: PolicyRow, **values: Any) -> None:
    is_ours = (policies.c.lease_token == claimed.lease_token) & policies.c.lease_until.is_not(None)
    release = policies.update().where(policies.c.id == claimed.id, is_ours)
    connection.execute(release.values(lease_until=None, progress=None, **values))


def take_in_newer(database: Database, claimed: PolicyRow) -> PolicyRow:
    """Let a run that has read nothing yet settle what has come to be owed since its claim."""
    with database.write() as connection:
        policy = lock_if_current(connection, claimed)
        is_due = policy.due_at is not None and policy.due_at <= policy.now
        if not (is_due and tracking.has_rewards_waiting(connection, policy)):  # or somebody waits for those
            policy_rows.change(connection, claimed.id, due_at=None)
        return policy_rows.lock(connection, claimed.id)


def catch_up(database: Database, name: str) -> None:
    """Make a run due now, if one is owed later or rewards are about to owe one."""
    with database.read() as connection:
        policy = policy_rows.get(connection, name)
        is_owed = policy.due_at is not None or tracking.has_rewards_waiting(connection, policy)
    if is_owed and (policy.due_at is None or policy.due_at > policy.now):
        # A run that was claimed meanwhile takes in all that was seen here.
        unclaimed = policies.update().filter_by(id=policy.id, lease_token=policy.lease_token)
        with database.write() as connection:
            connection.execute(unclaimed.values(due_at=policy_rows.due_within(0)))


def ask_for_refit(database: Database, name: str) -> None:
    with database.write() as connection:
        policy = policy_rows.lock_named(connection, name)
        if not policy.records:
            raise Conflict(
                f"The policy {name!r} has no records to learn from. Upload a log first.", code="empty_log", policy=name
            )
        policy_rows.change(
            connection, policy.id, refits_asked=policy.refits_asked + 1, due_at=policy_rows.due_within(0)
        )
