"""Write checked records to Parquet files of bounded size, with their digests."""

import io
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from neuralcb.records.digest import digests
from neuralcb.records.record_table import PART_BYTES, PART_RECORDS, concat, nulls, record_bytes


class PartWriter:
    """It writes in a thread of its own, while the next rows are read."""

    def __init__(self, folder: Path) -> None:
        self.paths: list[Path] = []
        self.records = 0
        self._folder = folder
        self._waiting = pl.DataFrame()
        self._thread = ThreadPoolExecutor(1)
        self._under_way: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()

    def add(self, records: pl.DataFrame) -> None:
        self.records += len(records)
        self._catch_up()  # or memory would fill where the disk is slow
        self._under_way = self._thread.submit(self._add, records)

    def finish(self) -> None:
        self._catch_up()
        if len(self._waiting):
            self._write(self._waiting)

    def _catch_up(self) -> None:
        if self._under_way:
            self._under_way.result()

    def _add(self, records: pl.DataFrame) -> None:
        records = _with_digests(records)
        waiting = concat([self._waiting, records] if len(self._waiting) else [records])
        sizes = record_bytes(waiting)
        while len(waiting):
            fitting = int(np.searchsorted(sizes[:PART_RECORDS].cumsum(), PART_BYTES, side="right")) or 1
            if fitting == len(waiting) < PART_RECORDS:
                break
            self._write(waiting.head(fitting))
            waiting, sizes = waiting.slice(fitting), sizes[fitting:]
        self._waiting = waiting

    def _write(self, part: pl.DataFrame) -> None:
        path = self._folder / f"part-{len(self.paths):06}.parquet"
        part.write_parquet(file := io.BytesIO(), compression="lz4", statistics=False)
        path.write_bytes(file.getbuffer())  # a full disk is then an OSError, which Polars would hide
        self.paths.append(path)


def _with_digests(records: pl.DataFrame) -> pl.DataFrame:
    found = nulls(len(records), pl.Int64())
    places = records["event_id"].is_not_null().arg_true()
    if len(places):
        found = found.scatter(places, digests(records if len(places) == len(records) else records[places]))
    return records.with_columns(digest=found)
