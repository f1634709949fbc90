"""A policy's row: finding, locking and changing it."""

from collections.abc import Callable, Collection
from typing import Any

import sqlalchemy as sa

from app.store import rows
from app.store.database import Connection, Database, insert_if_new, now
from app.store.rows import PolicyRow, ServingRow
from app.store.tables import policies, trials
from neuralcb.errors import NotFound
from neuralcb.settings import PolicySettings

LIVE_VERSION = sa.func.coalesce(policies.c.pinned_version, policies.c.promoted_version)

_EXISTS = policies.c.name.is_not(None)
_POLICY = rows.select(PolicyRow, policies, live_version=LIVE_VERSION, now=now()).where(_EXISTS)
_SERVING = rows.select(
    ServingRow, policies, settings_text=sa.cast(policies.c.settings, sa.Text), live_version=LIVE_VERSION
).where(_EXISTS)


def unknown_policy(name: str) -> NotFound:
    return NotFound(
        f"There is no policy {name!r}. Upload a log to create it; GET /policies lists those that exist.",
        code="unknown_policy",
        policy=name,
    )


def find(connection: Connection, name: str) -> PolicyRow | None:
    policy = connection.execute(_POLICY.where(policies.c.name == name)).first()
    return PolicyRow(*policy) if policy else None


def get(connection: Connection, name: str) -> PolicyRow:
    if policy := find(connection, name):
        return policy
    raise unknown_policy(name)


def lock(connection: Connection, policy_id: int) -> PolicyRow:
    """Take the row until the transaction ends. Whatever changes a policy's log, models or settings starts here."""
    # FOR NO KEY UPDATE lets others insert rows that refer to the policy. SQLite has one writer anyway.
    policy = connection.execute(_POLICY.where(policies.c.id == policy_id).with_for_update(key_share=True)).first()
    if policy is None:
        raise NotFound(
            "The policy was deleted meanwhile. Send the request again if it should exist.", code="policy_deleted"
        )
    return PolicyRow(*policy)


def lock_if_free(connection: Connection, policy_id: int) -> PolicyRow | None:
    """For a worker that goes from policy to policy, so that one which is locked holds up no other."""
    query = _POLICY.where(policies.c.id == policy_id).with_for_update(key_share=True, skip_locked=True)
    return PolicyRow(*policy) if (policy := connection.execute(query).first()) else None


def lock_named(connection: Connection, name: str) -> PolicyRow:
    return lock(connection, get(connection, name).id)


def page(
    connection: Connection, *, after: str, limit: int | None, only: Collection[str] | None = None
) -> list[PolicyRow]:
    query = _POLICY.where(policies.c.name > after).order_by(policies.c.name).limit(limit)
    query = query if only is None else query.where(policies.c.name.in_(only))
    return [PolicyRow(*row) for row in connection.execute(query)]


def serving(connection: Connection, only: str | None = None) -> list[ServingRow]:
    """Of every policy, or of the one with this name."""
    query = _SERVING if only is None else _SERVING.where(policies.c.name == only)
    return [ServingRow(*row) for row in connection.execute(query)]


def create_if_missing(connection: Connection, name: str) -> bool:
    new = insert_if_new(connection, policies).values(name=name, settings={}, created_at=now())
    return find(connection, name) is None and connection.execute(new.returning(policies.c.id)).first() is not None


def change(connection: Connection, policy_id: int, **values: Any) -> None:
    connection.execute(policies.update().where(policies.c.id == policy_id).values(values))


def settings_of(policy: PolicyRow) -> PolicySettings:
    return PolicySettings.from_stored(policy.settings)


def due_within(seconds: float) -> sa.ColumnElement[float]:
    """A value for `due_at` that owes a run by then, unless one is owed sooner."""
    return sa.case((policies.c.due_at < now() + seconds, policies.c.due_at), else_=now() + seconds)


def store_settings(connection: Connection, policy: PolicyRow, new: PolicySettings) -> None:
    """For a locked policy. Owes a refit if learning is affected, or a fresh judgement if only promotion is."""
    old = settings_of(policy)
    values: dict[str, Any] = {"settings": new.model_dump()}
    if not new.learns_like(old):
        values["generation"] = policies.c.generation + 1
    if policy.records and not (new.learns_like(old) and new.is_judged_like(old)):
        values["due_at"] = due_within(0)
    if not new.is_tried_like(old):
        trial = trials.insert().values(policy_id=policy.id, since=now(), control_share=new.control_share)
        values["trial_id"] = connection.scalar(trial.returning(trials.c.id)) if new.control_share else None
    change(connection, policy.id, **values)


def edit_settings(
    database: Database, name: str, edit: Callable[[PolicySettings], PolicySettings], *, create: bool
) -> bool:
    """Return whether the policy is new."""
    with database.write() as connection:
        created = create and create_if_missing(connection, name)
        policy = lock_named(connection, name)
        store_settings(connection, policy, edit(settings_of(policy)))
    return created
