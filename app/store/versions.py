"""Model versions: storing, finding, pinning and pruning them."""

import hashlib
from typing import Any

import sqlalchemy as sa

from app.store import policies, rows, tables
from app.store.database import Connection, Database, now
from app.store.rows import CheckpointRow, PolicyRow, VersionRow
from app.store.tables import checkpoints, model_files, models
from neuralcb.errors import Conflict, NotFound

KEPT_NEWEST = 20
KEPT_ONCE_LIVE = 10

_VERSION = rows.select(VersionRow, models)
_WITH_REPORT = _VERSION.add_columns(model_files.c.report).join(model_files)


class DamagedModel(Conflict):
    def __init__(self, version: int) -> None:
        super().__init__(
            f"Model version {version} is damaged, or was written by a newer NeuraLCB. "
            "Pin another version, or train a new one with POST /policies/{name}/train.",
            code="damaged_model",
            version=version,
        )


def _is(policy_id: int, version: int) -> sa.ColumnElement[bool]:
    return (models.c.policy_id == policy_id) & (models.c.version == version)


def _unknown_version(version: int) -> NotFound:
    return NotFound(
        f"The policy has no model version {version}. GET /policies/{{name}}/models lists those that are kept.",
        code="unknown_version",
        version=version,
    )


def get(connection: Connection, policy_id: int, version: int) -> VersionRow:
    if row := connection.execute(_VERSION.where(_is(policy_id, version))).first():
        return VersionRow(*row)
    raise _unknown_version(version)


def find(connection: Connection, policy_id: int, version: int | None) -> VersionRow | None:
    """None also for one that was purged with the records that it learned from."""
    row = connection.execute(_VERSION.where(_is(policy_id, version))).first() if version else None
    return VersionRow(*row) if row else None


def get_with_report(connection: Connection, policy_id: int, version: int) -> tuple[VersionRow, dict[str, Any]]:
    if row := connection.execute(_WITH_REPORT.where(_is(policy_id, version))).first():
        return VersionRow(*row[:-1]), row.report
    raise _unknown_version(version)


def content(connection: Connection, policy_id: int, version: int) -> bytes:
    query = sa.select(model_files.c.content, model_files.c.sha256).join(models).where(_is(policy_id, version))
    if (file := connection.execute(query).first()) is None:
        raise _unknown_version(version)
    if hashlib.sha256(file.content).hexdigest() != file.sha256:
        raise DamagedModel(version)
    return bytes(file.content)


def page(
    connection: Connection, policy_id: int, *, below: int | None, limit: int
) -> list[tuple[VersionRow, dict[str, Any]]]:
    """Newest first, with reports."""
    query = _WITH_REPORT.where(models.c.policy_id == policy_id).order_by(models.c.version.desc()).limit(limit)
    if below is not None:
        query = query.where(models.c.version < below)
    return [(VersionRow(*row[:-1]), row.report) for row in connection.execute(query)]


def live_created_at(connection: Connection) -> dict[int, float]:
    """When each live version was trained, by its policy's id."""
    query = sa.select(models.c.policy_id, models.c.created_at).join(tables.policies)
    live = connection.execute(query.where(models.c.version == policies.LIVE_VERSION))
    return dict(live.all())


def once_live(connection: Connection, policy_id: int) -> list[int]:
    """The most recently live first."""
    query = sa.select(models.c.version).where(models.c.policy_id == policy_id, models.c.went_live_at.is_not(None))
    return list(connection.scalars(query.order_by(models.c.went_live_at.desc(), models.c.version.desc())))


def add(connection: Connection, policy: PolicyRow, file: bytes, report: dict[str, Any], **facts: Any) -> int:
    """Store the next version of a locked policy."""
    version: int = (policy.latest_version or 0) + 1
    new = models.insert().values(policy_id=policy.id, version=version, created_at=now(), **facts)
    model_id = connection.execute(new.returning(models.c.id)).scalar_one()
    sha256 = hashlib.sha256(file).hexdigest()
    connection.execute(model_files.insert().values(model_id=model_id, report=report, sha256=sha256, content=file))
    policies.change(connection, policy.id, latest_version=version)
    return version


def set_live(connection: Connection, policy_id: int, **versions: int | None) -> None:
    """Change the `promoted_version` or `pinned_version` of a locked policy, and prune what is no longer needed."""
    policies.change(connection, policy_id, **versions)
    policy = policies.lock(connection, policy_id)
    if policy.live_version:
        connection.execute(models.update().where(_is(policy_id, policy.live_version)).values(went_live_at=now()))
    prune(connection, policy)


def prune(connection: Connection, policy: PolicyRow) -> None:
    in_use = [version for version in (policy.pinned_version, policy.promoted_version) if version]
    is_old = (models.c.version <= (policy.latest_version or 0) - KEPT_NEWEST) & models.c.version.not_in(
        once_live(connection, policy.id)[:KEPT_ONCE_LIVE]
    )
    unneeded = models.c.version.not_in(in_use) & (is_old | models.c.saw_erased)
    connection.execute(models.delete().where(models.c.policy_id == policy.id, unneeded))


def pin(database: Database, name: str, version: int) -> None:
    with database.write() as connection:
        policy = policies.lock_named(connection, name)
        content(connection, policy.id, version)  # refuses one that is missing or damaged
        # Under `manual` nothing else would ever replace a version that was promoted earlier.
        promoted = version if policies.settings_of(policy).promotion == "manual" else policy.promoted_version
        set_live(connection, policy.id, pinned_version=version, promoted_version=promoted)


def unpin(database: Database, name: str) -> None:
    """Where promotion has no model of its own to offer, the pinned one goes on serving."""
    with database.write() as connection:
        policy = policies.lock_named(connection, name)
        is_manual = policies.settings_of(policy).promotion == "manual"
        promoted = policy.live_version if is_manual else policy.promoted_version or policy.live_version
        set_live(connection, policy.id, pinned_version=None, promoted_version=promoted)


def read_checkpoint(connection: Connection, policy_id: int) -> CheckpointRow | None:
    row = connection.execute(
        rows.select(CheckpointRow, checkpoints).where(checkpoints.c.policy_id == policy_id)
    ).first()
    return CheckpointRow(*row) if row else None


def write_checkpoint(connection: Connection, policy_id: int, cursor: dict[str, Any], checkpoint: bytes) -> None:
    connection.execute(checkpoints.delete().where(checkpoints.c.policy_id == policy_id))
    connection.execute(checkpoints.insert().values(policy_id=policy_id, cursor=cursor, content=checkpoint))
