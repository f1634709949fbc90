"""An upload's row. Its chunks are staged in short transactions, and one more makes them all part of the log."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.store import policies, rows, tables
from app.store.database import Connection, now
from app.store.rows import FingerprintRow, PolicyRow, UploadRow
from app.store.tables import uploads
from neuralcb.errors import Conflict, NotFound


def get(connection: Connection, policy_id: int, upload_id: str) -> UploadRow:
    number = int(upload_id) if upload_id.isascii() and upload_id.isdigit() and len(upload_id) < 10 else 0
    if upload := connection.execute(_stored(policy_id).where(uploads.c.id == number)).first():
        return UploadRow(*upload)
    raise NotFound(
        f"The policy has no upload {upload_id[:40]!r}. GET /policies/{{name}}/uploads lists them.",
        code="unknown_upload",
        upload_id=upload_id[:40],
    )


def records_of(connection: Connection, policy_id: int, upload_ids: list[int]) -> dict[int, int]:
    """How many records each of these added, if it is still stored."""
    query = sa.select(uploads.c.id, uploads.c.records).filter_by(policy_id=policy_id, state="stored")
    return dict(connection.execute(query.where(uploads.c.id.in_(upload_ids))).all()) if upload_ids else {}


def page(connection: Connection, policy_id: int, *, after: int, limit: int) -> list[UploadRow]:
    query = _stored(policy_id).where(uploads.c.position > after)
    return [UploadRow(*row) for row in connection.execute(query.order_by(uploads.c.position).limit(limit))]


def with_key(connection: Connection, policy_id: int, idempotency_key: str) -> UploadRow | None:
    upload = connection.execute(_stored(policy_id).where(uploads.c.idempotency_key == idempotency_key)).first()
    return UploadRow(*upload) if upload else None


def fingerprinted(connection: Connection, policy_id: int, *, after: int, most_bytes: int) -> list[FingerprintRow]:
    """The uploads past a position that a body of this size could begin with, the shortest first."""
    query = rows.select(FingerprintRow, uploads).where(
        uploads.c.policy_id == policy_id, uploads.c.position > after, uploads.c.body_bytes <= most_bytes
    )
    return [FingerprintRow(*row) for row in connection.execute(query.order_by(uploads.c.body_bytes))]


def with_event_ids(connection: Connection, policy_id: int, *, after: int) -> dict[int, int]:
    """How many event ids each upload past a position holds, by its id."""
    query = sa.select(uploads.c.id, uploads.c.event_ids).where(uploads.c.event_ids > 0, uploads.c.state != "discarded")
    query = query.where(uploads.c.policy_id == policy_id, uploads.c.position > after)
    return dict(connection.execute(query).all())


def latest_flat(connection: Connection, policy_id: int, *, other_than: int | None) -> UploadRow | None:
    query = _stored(policy_id).where(uploads.c.flat_columns.is_not(None), uploads.c.id.is_distinct_from(other_than))
    upload = connection.execute(query.order_by(uploads.c.position.desc()).limit(1)).first()
    return UploadRow(*upload) if upload else None


def has_earlier(connection: Connection, policy_id: int, upload: UploadRow) -> bool:
    return (
        connection.execute(_stored(policy_id).where(uploads.c.position < upload.position).limit(1)).first() is not None
    )


def holding(connection: Connection, policy_id: int, sequences: Sequence[int]) -> list[int]:
    """The ids of the uploads that added the records with these rising numbers."""
    first, end = uploads.c.first_sequence, uploads.c.first_sequence + uploads.c.records
    query = sa.select(uploads.c.id, first, end).filter_by(policy_id=policy_id, state="stored")
    nearby = connection.execute(query.where(first <= sequences[-1], end > sequences[0]))
    return [upload for upload, low, high in nearby if bisect_left(sequences, low) < bisect_left(sequences, high)]


def _stored(policy_id: int) -> sa.Select[*tuple[Any, ...]]:
    return rows.select(UploadRow, uploads).where(uploads.c.policy_id == policy_id, uploads.c.state == "stored")


def begin(connection: Connection, policy_id: int) -> int:
    new = uploads.insert().values(policy_id=policy_id, state="staged", touched_at=now())
    upload_id: int = connection.execute(new.returning(uploads.c.id)).scalar_one()
    return upload_id


def change_staged(connection: Connection, upload_id: int, **values: Any) -> None:
    """Also tells the sweeper that the stage is alive."""
    staged = uploads.update().where(uploads.c.id == upload_id, uploads.c.state == "staged")
    if not connection.execute(staged.values(touched_at=now(), **values)).rowcount:
        raise Conflict(
            "Nothing was stored: the policy was deleted meanwhile, or the upload stalled. Send it again.",
            code="upload_interrupted",
        )


def commit(connection: Connection, policy: PolicyRow, upload_id: int, records: int, **values: Any) -> None:
    """Give the staged chunks the next numbers of a locked policy's log."""
    position, first_sequence = policy.last_position + 1, policy.last_sequence + 1
    change_staged(connection, upload_id, position=position, first_sequence=first_sequence, records=records, **values)
    staged = tables.chunks.update().where(tables.chunks.c.upload_id == upload_id)
    connection.execute(staged.values(first_sequence=tables.chunks.c.ordinal + first_sequence))
    counts = {"records": policy.records + records, "last_sequence": policy.last_sequence + records}
    policies.change(connection, policy.id, last_position=position, **counts)


def answer_of(upload: UploadRow) -> dict[str, Any]:
    return {**upload.answer, **(upload.remarks or {"errors": [], "warnings": []})}
