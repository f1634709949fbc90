"""Records as they are stored: Parquet files of some thousand each, numbered by the chunk's range."""

import contextlib
import io
import os
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.store import rows
from app.store.database import Connection, Database
from app.store.rows import ChunkRow
from app.store.tables import chunk_files, chunks, events
from neuralcb.records.chunked_log import Chunk, LogChanged
from neuralcb.records.record_table import (
    CONTEXT_JSON,
    FIELDS,
    PART_BYTES,
    concat,
    extra_weight,
    set_arrivals_apart,
    with_arrays,
)

# A record without a timestamp is as old as its upload.
TIME = pl.coalesce("timestamp", "arrival")

_SMALL_RECORDS = 1_000

_CHUNK_IN_LOG = rows.select(ChunkRow, chunks).where(chunks.c.first_sequence.is_not(None))


def of_new_records(records: pl.DataFrame, arrival: float) -> pl.DataFrame:
    """A record's sequence number is its chunk's first one plus its `offset`, which removals leave as it is."""
    arrived = pl.lit(round(arrival * 1000) * 1000).cast(pl.Datetime("us", "UTC"))
    arrived = pl.col("arrival").fill_null(arrived) if "arrival" in records.columns else arrived
    return records.drop("line", "digest", strict=False).with_columns(arrival=arrived).with_row_index("offset")


def to_file(records: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    # Under its own name, a process of format 1 would take a missing timestamp for one to erase.
    stored = records.drop("sequence", strict=False).rename({"timestamp": "decided_at"})
    stored.write_parquet(file, compression_level=1, statistics=False)
    return file.getvalue()


def insert(
    connection: Connection, records: pl.DataFrame, content: bytes, *, policy_id: int, upload_id: int, ordinal: int
) -> int:
    """Store a chunk that is not yet part of the log."""
    new = chunks.insert().values(
        policy_id=policy_id, upload_id=upload_id, ordinal=ordinal, span=len(records), **_summary(records)
    )
    chunk_id: int = connection.execute(new.returning(chunks.c.id)).scalar_one()
    connection.execute(chunk_files.insert().values(chunk_id=chunk_id, content=content))
    return chunk_id


def rewrite(connection: Connection, chunk_id: int, records: pl.DataFrame, **values: int | None) -> None:
    connection.execute(chunks.update().where(chunks.c.id == chunk_id).values(**_summary(records), **values))
    connection.execute(chunk_files.update().where(chunk_files.c.chunk_id == chunk_id).values(content=to_file(records)))


def join_if_small(connection: Connection, policy_id: int, first_sequence: int) -> None:
    """Append the chunk that was just committed at this number to the one before it, if both are small.

    Otherwise records that come one by one would cost every later run a query and a file each.
    """
    nearby = in_log(connection, policy_id, chunks.c.first_sequence > first_sequence - _SMALL_RECORDS)
    if len(nearby) < 2:
        return
    before, last = nearby[-2:]
    if (
        last.records > _SMALL_RECORDS
        or not before.first_sequence + before.span == last.first_sequence == first_sequence
    ):
        return
    shifted = read(connection, last).with_columns(pl.col("offset") + before.span)
    joined = concat([read(connection, before), shifted])
    if joined.estimated_size() < PART_BYTES / 4:
        rewrite(connection, before.id, joined, span=before.span + last.span, upload_id=None)
        its_events = events.update().filter_by(upload_id=last.upload_id, chunk_id=last.id)  # no other holds them yet
        connection.execute(its_events.values(chunk_id=before.id))
        connection.execute(chunks.delete().where(chunks.c.id == last.id))


def _summary(records: pl.DataFrame) -> dict[str, float]:
    times = records["timestamp"].fill_null(records["arrival"]) if records["timestamp"].count() else records["arrival"]
    oldest_microseconds = times.to_physical().to_numpy().min().item()
    return {
        "records": len(records),
        "oldest_timestamp": oldest_microseconds / 1e6,
        "extra_weight": extra_weight(records),
        "has_units": records["unit"].count() > 0,
    }


def in_log(connection: Connection, policy_id: int, *conditions: sa.ColumnElement[bool]) -> list[ChunkRow]:
    query = _CHUNK_IN_LOG.where(chunks.c.policy_id == policy_id, *conditions).order_by(chunks.c.first_sequence)
    return [ChunkRow(*row) for row in connection.execute(query)]


def read(connection: Connection, chunk: ChunkRow) -> pl.DataFrame:
    return _from_file(_content(connection, chunk), chunk)


def _content(connection: Connection, chunk: ChunkRow) -> bytes:
    content: bytes | None = connection.scalar(
        sa.select(chunk_files.c.content).where(chunk_files.c.chunk_id == chunk.id)
    )
    if content is None:
        raise LogChanged
    return content


def _from_file(content: bytes, chunk: ChunkRow) -> pl.DataFrame:
    records = pl.read_parquet(content)
    if "context" in records.columns:  # format 1, which kept every context as JSON
        records = set_arrivals_apart(records.rename({"context": CONTEXT_JSON}))
    else:
        records = records.rename({"decided_at": "timestamp"})
    if lacking := [name for name in FIELDS if name not in records.columns]:  # fields newer than the chunk
        records = records.with_columns(pl.lit(None, FIELDS[name]).alias(name) for name in lacking)
    if records["offset"][-1] >= chunk.span:  # records were appended since the caller listed the chunk
        records = records.filter(pl.col("offset") < chunk.span)
    return with_arrays(records, sequence=records["offset"].to_numpy().astype(np.int64) + chunk.first_sequence)


def fetch(database: Database, chunk: ChunkRow) -> pl.DataFrame:
    """Like `read`, in a transaction of its own, so that a slow reader holds nothing open."""
    with database.read() as connection:
        content = _content(connection, chunk)
    return _from_file(content, chunk)


def as_log(database: Database, listed: Sequence[ChunkRow]) -> list[Chunk]:
    return [
        Chunk(row.first_sequence, row.span, row.records, partial(fetch, database, row), row.extra_weight, row.has_units)
        for row in listed
    ]


@contextlib.contextmanager
def copied_log(database: Database, listed: Sequence[ChunkRow]) -> Iterator[list[Chunk]]:
    """Like `as_log`, but no removal changes it later. The copy is a file without a name, so it is never left."""
    with tempfile.TemporaryFile() as file:

        def read_copy(row: ChunkRow, start: int, size: int) -> pl.DataFrame:
            return _from_file(os.pread(file.fileno(), size, start), row)

        log = []
        for row in listed:
            with contextlib.suppress(LogChanged):  # the whole chunk has gone since it was listed
                with database.read() as connection:
                    content = _content(connection, row)
                if len(records := _from_file(content, row)):
                    read_it = partial(read_copy, row, file.tell(), file.write(content))
                    weight, has_units = extra_weight(records), records["unit"].count() > 0
                    log.append(Chunk(row.first_sequence, row.span, len(records), read_it, weight, has_units))
        file.flush()
        if not log:
            raise LogChanged
        yield log
