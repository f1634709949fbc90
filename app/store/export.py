"""A policy's records as NDJSON that uploads again."""

import io
from collections.abc import Iterator

import polars as pl

from app.store import chunks, policies
from app.store.database import Database
from app.store.rows import ChunkRow
from neuralcb.records.chunked_log import read_runs
from neuralcb.records.record_table import RECORD_FIELDS, context_json, outcomes_json

_JSON_COLUMNS = ("context", "action_features", "actions", "outcomes")


def export(database: Database, name: str, limit: int | None = None) -> Iterator[bytes]:
    """The log as it is now. An unknown policy is refused by this call, before the first byte."""
    with database.read() as connection:
        listed = chunks.in_log(connection, policies.get(connection, name).id)
    return _stream(database, listed, sum(chunk.records for chunk in listed) if limit is None else limit)


def _stream(database: Database, listed: list[ChunkRow], wanted: int) -> Iterator[bytes]:
    for records in read_runs(chunks.as_log(database, listed)):
        yield _lines(records.head(wanted))
        wanted -= len(records)
        if wanted <= 0:
            return


def _lines(records: pl.DataFrame) -> bytes:
    records = records.with_columns(
        context=context_json(records),
        outcomes=outcomes_json(records),
        timestamp=chunks.TIME.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
    )
    # A null makes its whole member null, and so leaves the member out.
    members = [_member(name, pl.col(name)) for name in RECORD_FIELDS]
    line = pl.concat_str(pl.lit("{"), pl.concat_str(members, separator=",", ignore_nulls=True), pl.lit("}"))
    file = io.BytesIO()
    records.select(line).write_csv(file, include_header=False, quote_style="never")
    return file.getvalue()


def _member(name: str, value: pl.Expr) -> pl.Expr:
    if name in _JSON_COLUMNS:
        return pl.lit(f'"{name}":') + value
    as_object = pl.struct(value.alias(name)).struct.json_encode()
    return pl.when(value.is_not_null()).then(as_object.str.strip_prefix("{").str.strip_suffix("}"))
