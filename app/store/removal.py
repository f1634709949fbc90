"""Taking an upload back, erasing records, and deleting a policy."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import polars as pl
import sqlalchemy as sa

from app.store import chunks, column_choices, events, losses, policies, sketches, tables, trials, versions, vocabulary
from app.store import uploads as upload_rows
from app.store.database import IDS_PER_QUERY, Connection, Database, now
from app.store.rows import ChunkRow, PolicyRow, UploadRow
from app.store.tables import checkpoints, decisions, models, uploads

ABANDONED_SECONDS = 600  # a stage that nobody has touched for this long belongs to a dead process
_MOST_DECIMAL_ZEROS = 22  # after 16 digits, of the 38 that a decimal has


def take_back(database: Database, name: str, upload_id: str) -> None:
    with database.write() as connection:
        policy = policies.lock_named(connection, name)
        upload = upload_rows.get(connection, policy.id, upload_id)
        withdraw(connection, policy.id, upload)
    clear_upload(database, upload.id)


def withdraw(connection: Connection, policy_id: int, upload: UploadRow, replacement: int | None = None) -> None:
    """Take the upload's records out of a locked policy's log, but for those that another upload holds."""
    forgotten = dict.fromkeys(("idempotency_key", "body_bytes", "flat_columns"))
    connection.execute(uploads.update().where(uploads.c.id == upload.id).values(state="discarded", **forgotten))
    vocabulary.rebuild_columns(connection, policy_id)
    column_choices.undo(connection, policy_id, upload, replacement)
    sketches.forget(connection, [upload.id])
    chunk, first, end = tables.chunks.c, upload.first_sequence, upload.first_sequence + upload.records
    added_to = (chunk.first_sequence < end) & (chunk.first_sequence + chunk.span > first)
    holds_some = sa.exists().where(tables.events.c.upload_id == upload.id, tables.events.c.chunk_id == chunk.id)
    is_shared = chunk.upload_id.is_(None) & (added_to | holds_some)
    parts = chunks.in_log(connection, policy_id, (chunk.upload_id == upload.id) | is_shared)
    # Only a later upload can hold a record of a chunk that this one wrote.
    written = [part.id for part in parts if part.upload_id == upload.id]
    held_later = events.chunks_held_later(connection, policy_id, upload.position, written)
    for part in parts:
        if part.upload_id == upload.id and part.id not in held_later:
            # Only hidden here, which is quick. clear_upload deletes it.
            connection.execute(tables.chunks.update().where(chunk.id == part.id).values(first_sequence=None))
            _note_removal(connection, policy_id, range(part.first_sequence, part.first_sequence + part.records))
        else:
            unheld = pl.Series(events.left_without_holder(connection, upload.id, part.id), dtype=pl.String)
            is_its_own = pl.col("sequence").is_between(first, end, closed="left")
            goes = pl.coalesce(pl.col("event_id").is_in(unheld.implode()), is_its_own)
            _note_removal(connection, policy_id, _remove(connection, part, goes)["sequence"].to_list())


def erase(database: Database, name: str, *, event_ids: Sequence[str], before: datetime | None) -> int:
    """Delete the records and tracked decisions with these ids, or older than `before`. Return how many records."""
    with database.read() as connection:
        policy_id = policies.get(connection, name).id
    # Decisions go first: one that the worker closed after the chunks were listed would stay as a record.
    is_meant = decisions.c.decided_at < before.timestamp() if before else decisions.c.event_id.in_(event_ids)
    delete_in_steps(database, decisions, (decisions.c.policy_id == policy_id) & is_meant, IDS_PER_QUERY)
    if before:
        trials.forget_before(database, policy_id, before.timestamp())
    with database.write() as connection:
        policy = policies.lock(connection, policy_id)
        trials.forget(connection, policy_id, event_ids)
        _forget_traces(connection, policy)
        if before:
            losses.forget_before(connection, policy_id, before.timestamp())
            goes, in_chunk = before > chunks.TIME, tables.chunks.c.oldest_timestamp <= before.timestamp()
        else:
            given = pl.Series(event_ids, dtype=pl.String)
            earlier = [events.spelled_as_in_format_1(given, zeros) for zeros in range(1, _MOST_DECIMAL_ZEROS + 1)]
            event_ids = pl.concat([given, *earlier]).drop_nulls().unique().to_list()
            goes = pl.col("event_id").is_in(event_ids).fill_null(False)
            in_chunk = tables.chunks.c.id.in_(
                {event.chunk_id for event in events.find(connection, policy_id, event_ids)}
            )
        chunk_ids = [part.id for part in chunks.in_log(connection, policy_id, in_chunk)]
    erased = sum(_erase_from_chunk(database, policy_id, chunk_id, goes) for chunk_id in chunk_ids)
    if erased and policy.lease_until is not None:
        with database.write() as connection:
            policies.change(connection, policy_id, restarts=tables.policies.c.restarts + 1)
    return erased


def _forget_traces(connection: Connection, policy: PolicyRow) -> None:
    """What may hold a record that is to be erased, though there is no telling any more."""
    has_remarks = (uploads.c.policy_id == policy.id) & uploads.c.remarks.is_not(None)
    connection.execute(uploads.update().where(has_remarks).values(remarks=None))
    # It may have been in an upload that was taken back or replaced.
    connection.execute(
        models.update().where(models.c.policy_id == policy.id, models.c.saw_removed).values(saw_erased=True)
    )
    versions.prune(connection, policy)


def _erase_from_chunk(database: Database, policy_id: int, chunk_id: int, goes: pl.Expr) -> int:
    with database.write() as connection:
        policies.lock(connection, policy_id)
        listed = chunks.in_log(connection, policy_id, tables.chunks.c.id == chunk_id)
        if not listed:
            return 0
        erased = _remove(connection, listed[0], goes)
        events.forget(connection, policy_id, chunk_id, erased["event_id"].drop_nulls().to_list())
        trials.forget(connection, policy_id, erased.drop_nulls(["reason", "event_id"])["event_id"].to_list())
        _note_removal(connection, policy_id, erased["sequence"].to_list(), is_erasure=True)
        if len(erased):
            # A hash confirms a guess at its row, and a file may be named after a person.
            sources = upload_rows.holding(connection, policy_id, erased["sequence"].to_list())
            sketches.forget(connection, sources)
            connection.execute(uploads.update().where(uploads.c.id.in_(sources)).values(file_name=None))
    return len(erased)


def _remove(connection: Connection, chunk: ChunkRow, goes: pl.Expr) -> pl.DataFrame:
    """Return the records that were removed."""
    records = chunks.read(connection, chunk)
    if len(kept := records.filter(~goes)):
        chunks.rewrite(connection, chunk.id, kept, upload_id=None)
    else:
        connection.execute(tables.chunks.delete().where(tables.chunks.c.id == chunk.id))
    return records.filter(goes)


def _note_removal(connection: Connection, policy_id: int, sequences: Sequence[int], is_erasure: bool = False) -> None:
    if not sequences:
        return
    policy = tables.policies.c
    policies.change(
        connection,
        policy_id,
        records=policy.records - len(sequences),
        removals=policy.removals + 1,
        generation=policy.generation + 1,
        erasures=policy.erasures + int(is_erasure),
        due_at=policies.due_within(0),
    )
    saw_them = (models.c.policy_id == policy_id) & (models.c.last_sequence >= sequences[0])
    marks = {"saw_erased": True} if is_erasure else {}
    connection.execute(models.update().where(saw_them).values(saw_removed=True, **marks))
    connection.execute(checkpoints.delete().where(checkpoints.c.policy_id == policy_id))  # it holds sampled records


def delete_policy(database: Database, name: str) -> None:
    with database.write() as connection:
        policy = policies.lock_named(connection, name)
        policies.change(connection, policy.id, name=None)
        under_way = (uploads.c.policy_id == policy.id) & (uploads.c.state == "staged")
        connection.execute(uploads.update().where(under_way).values(state="discarded"))
    _clear_policy(database, policy.id)


def sweep(database: Database) -> None:
    """Finish what killed processes left: stages, and deletions that were under way. Ended trials go too."""
    with database.write() as connection:
        abandoned = (uploads.c.state == "staged") & (uploads.c.touched_at < now() - ABANDONED_SECONDS)
        connection.execute(uploads.update().where(abandoned).values(state="discarded"))
        discarded = connection.scalars(sa.select(uploads.c.id).where(uploads.c.state == "discarded")).all()
        deleted = connection.scalars(sa.select(tables.policies.c.id).where(tables.policies.c.name.is_(None))).all()
    for upload_id in discarded:
        clear_upload(database, upload_id)
    for policy_id in deleted:
        _clear_policy(database, policy_id)
    _clear_trials(database, ~sa.exists().where(tables.policies.c.trial_id == tables.trials.c.id))


def clear_upload(database: Database, upload_id: int) -> None:
    """Delete what is left of a discarded upload."""
    _delete_events(database, uploads.c.id == upload_id)
    delete_in_steps(database, tables.chunks, tables.chunks.c.upload_id == upload_id, 16)
    delete_in_steps(database, uploads, uploads.c.id == upload_id, 1)


def _clear_policy(database: Database, policy_id: int) -> None:
    _delete_events(database, uploads.c.policy_id == policy_id)
    for table, step in ((decisions, IDS_PER_QUERY), (tables.chunks, 16), (models, 4)):
        delete_in_steps(database, table, table.c.policy_id == policy_id, step)
    _clear_trials(database, tables.trials.c.policy_id == policy_id)
    delete_in_steps(database, tables.policies, tables.policies.c.id == policy_id, 1)


def _clear_trials(database: Database, condition: sa.ColumnElement[bool]) -> None:
    with database.read() as connection:
        trial_ids = connection.scalars(sa.select(tables.trials.c.id).where(condition)).all()
    for trial_id in trial_ids:
        for table in (tables.trial_decisions, tables.trial_units):
            delete_in_steps(database, table, table.c.trial_id == trial_id, IDS_PER_QUERY)
        delete_in_steps(database, tables.trials, tables.trials.c.id == trial_id, 1)


def _delete_events(database: Database, of_uploads: sa.ColumnElement[bool]) -> None:
    """A chunk's worth in each transaction."""
    event, holders = tables.events.c, defaultdict(list)
    held = sa.select(event.upload_id, event.chunk_id).where(
        event.upload_id.in_(sa.select(uploads.c.id).where(of_uploads))
    )
    with database.read() as connection:
        for pair in connection.execute(held.distinct()):
            holders[pair.chunk_id].append({"upload": pair.upload_id})
    for chunk_id, its_holders in holders.items():
        with database.write() as connection:
            delete = tables.events.delete().filter_by(upload_id=sa.bindparam("upload"), chunk_id=chunk_id)
            connection.execute(delete, its_holders)


def delete_in_steps(database: Database, table: sa.Table, condition: sa.ColumnElement[bool], step: int) -> None:
    """In short transactions, so that other writers get their turn."""
    # By whole keys: with `key IN (subquery)`, SQLite would scan all that is left at every step.
    delete = table.delete().where(*(column == sa.bindparam(column.name) for column in table.primary_key))
    while True:
        with database.write() as connection:
            keys = connection.execute(sa.select(*table.primary_key).where(condition).limit(step)).mappings().all()
            if keys:
                connection.execute(delete, [dict(key) for key in keys])
        if len(keys) < step:
            return
