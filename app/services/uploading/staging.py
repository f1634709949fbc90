"""Write an upload's new records in short transactions. Nobody sees them until the upload commits."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import polars as pl

from app.store import chunks, events, uploads
from app.store.database import IDS_PER_QUERY, Database
from neuralcb.records.checks.duplicates import Duplicates
from neuralcb.records.reading import ReadLog
from neuralcb.records.sketch import FEWEST_RECORDS, Sketch
from neuralcb.records.working_ahead import map_ahead


class NewRecords:
    """What an upload adds to the log: its records without the duplicates."""

    def __init__(self, log: ReadLog, duplicates: Duplicates) -> None:
        self.count = log.records - duplicates.count - duplicates.conflicts
        self.are_enough_to_sketch = self.count >= FEWEST_RECORDS
        self.have_ids = log.with_event_ids == log.records  # between two such uploads, the ids say what is a repeat
        self._parts, self._duplicates = log.parts, duplicates

    @cached_property
    def sketch(self) -> Sketch | None:
        """It reads every record, so first ask for it outside a transaction."""
        if not self.are_enough_to_sketch:
            return None
        return Sketch.of(map_ahead(lambda part: self._duplicates.new_records(*part), enumerate(self._parts)))

    def stage(self, database: Database, policy_id: int, upload_id: int, arrival: float) -> int:
        """Return how many event ids the upload holds."""
        held = self._stage_chunks(database, policy_id, upload_id, arrival)
        # The database takes the ids on one core, which leaves another for the sketch.
        with ThreadPoolExecutor(1) as thread:
            sketching = thread.submit(lambda: self.sketch)
            _stage_events(database, policy_id, upload_id, held)
            sketching.result()
        return len(held)

    def _stage_chunks(self, database: Database, policy_id: int, upload_id: int, arrival: float) -> pl.DataFrame:
        """Return the event id, chunk and digest of each record with an id, duplicates too, by id."""

        def prepared(part: int) -> tuple[pl.DataFrame, pl.DataFrame, bytes]:
            new = self._duplicates.new_records(part, self._parts[part])
            chunk = chunks.of_new_records(new, arrival)
            return new, chunk, chunks.to_file(chunk)

        ordinal, held = 0, [self._duplicates.already_stored]
        for new, chunk, content in map_ahead(prepared, range(len(self._parts))):
            if new.is_empty():
                continue
            with database.write() as connection:
                uploads.change_staged(connection, upload_id)
                chunk_id = chunks.insert(
                    connection, chunk, content, policy_id=policy_id, upload_id=upload_id, ordinal=ordinal
                )
            held.append(new.select("event_id", pl.lit(chunk_id, pl.Int64).alias("chunk_id"), "digest").drop_nulls())
            ordinal += len(new)
        # In the index's order: random ids would make every transaction rewrite pages all over it.
        return pl.concat(held).sort("event_id")


def _stage_events(database: Database, policy_id: int, upload_id: int, held: pl.DataFrame) -> None:
    for rows in map_ahead(pl.DataFrame.rows, held.iter_slices(IDS_PER_QUERY)):
        with database.write() as connection:
            uploads.change_staged(connection, upload_id)
            events.hold(connection, policy_id, upload_id, rows)
