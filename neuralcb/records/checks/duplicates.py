"""Sort a file's records by their event ids: new, there already, or at odds with what is there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from neuralcb import limits
from neuralcb.errors import RecordError

_HELD = pl.Schema({"event_id": pl.String(), "chunk_id": pl.Int64(), "digest": pl.Int64()})
# What a log holds under an event id. Its `stored_id` may be another spelling of that id.
STORED = pl.Schema(
    {"event_id": pl.String(), "stored_id": pl.String(), "stored_digest": pl.Int64(), "chunk_id": pl.Int64()}
)


@dataclass(frozen=True)
class Duplicates:
    dropped_rows: dict[int, pl.Series] = field(default_factory=dict)  # by part
    already_stored: pl.DataFrame = field(default_factory=_HELD.to_frame)
    count: int = 0
    conflicts: int = 0
    errors: list[RecordError] = field(default_factory=list)

    def new_records(self, part: int, file: Path, columns: list[str] | None = None) -> pl.DataFrame:
        records = pl.read_parquet(file, columns=columns)
        if part not in self.dropped_rows:
            return records
        return records.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(self.dropped_rows[part].implode()))


def find_duplicates(parts: list[Path], find_stored: Callable[[pl.DataFrame], pl.DataFrame] | None = None) -> Duplicates:
    """`find_stored` gives a table of STORED for some records' `event_id` and `digest`, where there is a log already."""
    tables = []
    for part, file in enumerate(parts):
        ids = pl.read_parquet(file, columns=["line", "event_id", "digest"]).with_row_index("row").drop_nulls("event_id")
        known = find_stored(ids.select("event_id", "digest")) if find_stored else STORED.to_frame()
        tables.append(ids.join(known, "event_id", "left", maintain_order="left").with_columns(part=part))

    is_stored = pl.col("chunk_id").is_not_null()
    first_digest = pl.coalesce("stored_digest", pl.col("digest").first().over("event_id"))
    repeated = (
        pl.concat(tables)
        .filter(is_stored | pl.col("event_id").is_duplicated())
        .with_columns(conflict=pl.col("digest") != first_digest)
        .filter(is_stored | ~pl.col("event_id").is_first_distinct())
    )
    conflicts, equal = repeated.filter("conflict"), repeated.filter(~pl.col("conflict"))
    return Duplicates(
        dropped_rows={rows["part"][0]: rows["row"] for rows in repeated.select("part", "row").partition_by("part")},
        already_stored=equal.filter(is_stored)
        .with_columns(event_id="stored_id")
        .select(_HELD.names())
        .unique("event_id"),
        count=len(equal),
        conflicts=len(conflicts),
        errors=[_conflict(**row) for row in conflicts.head(limits.REPORTED_ERRORS).iter_rows(named=True)],
    )


def _conflict(*, line: int, event_id: str, chunk_id: int | None, **_: object) -> RecordError:
    if chunk_id is None:
        return RecordError(line, "event_id", f"an earlier line has the id {event_id!r} too; give each event its own")
    return RecordError(
        line,
        "event_id",
        f"{event_id!r} is stored with other content; give this event its own id, or correct the stored one "
        "with replaces=UPLOAD_ID",
    )
