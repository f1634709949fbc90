"""What the log already holds under an upload's event ids."""

import polars as pl

from app.store import chunks, events, tables
from app.store.database import Database
from neuralcb.records.checks.duplicates import STORED
from neuralcb.records.digest import digests_if_read_now
from neuralcb.records.record_table import CONTEXT_JSON

_FOUND = pl.Schema({"stored_id": pl.String(), "stored_digest": pl.Int64(), "chunk_id": pl.Int64()})
_REREAD = pl.Schema({"stored_id": pl.String(), "digest_now": pl.Int64()})


class StoredEvents:
    """Records that only the `replaced` upload holds do not count, so a corrected file can take its place."""

    def __init__(self, database: Database, policy_id: int, replaced: int | None, is_parquet: bool) -> None:
        self._database, self._policy_id, self._replaced, self._is_parquet = database, policy_id, replaced, is_parquet
        self._reread: dict[int, pl.DataFrame] = {}  # by chunk, so that none is read twice however the file is sorted

    def find(self, asked: pl.DataFrame) -> pl.DataFrame:
        """A table of STORED for the `event_id` and `digest` of some records."""
        spellings = asked.unique("event_id", keep="first").with_columns(stored_id="event_id")
        if self._is_parquet:
            earlier = spellings.with_columns(stored_id=events.spelled_as_in_format_1(spellings["event_id"]))
            spellings = pl.concat([spellings, earlier.drop_nulls("stored_id")])
        with self._database.read() as connection:
            ids = spellings["stored_id"].to_list()
            found = events.find(connection, self._policy_id, ids, without_upload=self._replaced)
        stored = spellings.join(pl.DataFrame(found, _FOUND, orient="row"), "stored_id", maintain_order="left")
        stored = stored.unique("event_id", keep="first")
        # A digest from format 1 differs where that kept an amount as text, though the record is the same.
        differs = pl.col("digest") != pl.col("stored_digest")
        looked_at = map(self._with_digests_as_of_now, stored.filter(differs).partition_by("chunk_id"))
        return pl.concat([stored.filter(~differs), *looked_at]).select(STORED.names())

    def _with_digests_as_of_now(self, stored: pl.DataFrame) -> pl.DataFrame:
        if (chunk_id := stored["chunk_id"][0]) not in self._reread:
            self._reread[chunk_id] = self._read(chunk_id)
        joined = stored.join(self._reread[chunk_id], "stored_id", "left")
        return joined.with_columns(stored_digest=pl.coalesce("digest_now", "stored_digest")).drop("digest_now")

    def _read(self, chunk_id: int) -> pl.DataFrame:
        with self._database.read() as connection:
            listed = chunks.in_log(connection, self._policy_id, tables.chunks.c.id == chunk_id)
            if not listed:
                return _REREAD.to_frame()
            records = chunks.read(connection, listed[0])
        records = records.drop_nulls(["event_id", CONTEXT_JSON])  # a record in typed columns is not of format 1
        return records.select(stored_id="event_id", digest_now=digests_if_read_now(records))
