"""A log in the caller's own process, read as the service reads an upload."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from neuralcb.client.files import LogBody
from neuralcb.errors import Invalid, bad_records
from neuralcb.options import UploadOptions
from neuralcb.records.checks.duplicates import Duplicates, find_duplicates
from neuralcb.records.chunked_log import Chunk
from neuralcb.records.columns import Columns
from neuralcb.records.log import Records
from neuralcb.records.reading import ReadLog, ReadOptions, read_log
from neuralcb.records.record_table import extra_weight


@dataclass(frozen=True)
class OpenLog:
    chunks: list[Chunk]
    columns: Columns
    skipped: Mapping[str, int]  # bad records, by action
    warnings: list[str]


@contextlib.contextmanager
def opened(log: Any, options: UploadOptions, remembered: Columns) -> Iterator[OpenLog]:
    """The chunks lie in a temporary folder, and can be read only inside the block."""
    with tempfile.TemporaryDirectory() as folder:
        read = read_log(_saved(log, Path(folder)), Path(folder), ReadOptions.of(options, remembered))
        chunks, warnings = _as_chunks(read, skip_bad=options.on_error == "skip")
        yield OpenLog(chunks, read.columns, read.skipped, warnings)


def fingerprint(records: Records) -> str:
    """Equal where the same records stand in the same places, and so fall to the same twins."""
    digest = hashlib.sha256(orjson.dumps(records.actions))
    for numbers in (records.sequence, records.rewards, records.units, records.counts):
        digest.update(numbers.tobytes())
    return digest.hexdigest()


def _saved(log: Any, folder: Path) -> Path:
    """The very bytes that the client would send, so that they are read as the service reads them."""
    if isinstance(log, str | os.PathLike) and Path(log).is_file():
        return Path(log)
    with contextlib.closing(LogBody(log, None)) as body, (folder / "body").open("wb") as file:
        file.writelines(iter(body.read_block, b""))
    return folder / "body"


def _as_chunks(read: ReadLog, skip_bad: bool) -> tuple[list[Chunk], list[str]]:
    """The records without those whose event id repeats, and what the caller should hear of them."""
    duplicates = find_duplicates(read.parts) if read.has_event_ids else Duplicates()
    errors = sorted(read.errors + duplicates.errors, key=lambda error: error.line)
    if duplicates.conflicts and not skip_bad:
        raise bad_records(duplicates.conflicts, duplicates.errors)
    first_error = f"The first is at line {errors[0].line}: {errors[0].message}." if errors else ""
    if not read.records:
        raise Invalid(f"Every record is bad, so there is nothing to learn from. {first_error}", code="no_records")

    def read_part(part: int, first_sequence: int) -> pl.DataFrame:
        records = duplicates.new_records(part, read.parts[part])
        return records.with_columns(sequence=pl.int_range(first_sequence, first_sequence + len(records)))

    chunks: list[Chunk] = []
    for part, file in enumerate(read.parts):
        first = chunks[-1].last_sequence + 1 if chunks else 1
        records = duplicates.new_records(part, file, columns=["unit", "weight"])
        if count := len(records):
            read_it, has_units = partial(read_part, part, first), records["unit"].count() > 0
            chunks.append(Chunk(first, count, count, read_it, extra_weight(records), has_units))
    doubts = list(read.warnings)
    if errors:
        doubts.append(f"Bad records were left out, {read.rejected + duplicates.conflicts:,} in all. {first_error}")
    if duplicates.count:
        doubts.append(f"Records that repeat an event id were left out, {duplicates.count:,} in all.")
    return chunks, doubts
