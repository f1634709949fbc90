"""Parquet files, with their rows numbered from 1."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from polars.exceptions import PanicException, PolarsError

from neuralcb.errors import Invalid
from neuralcb.records.formats.decoder import decoded_tables
from neuralcb.records.formats.parquet_cells import as_text, type_name, uuid_text
from neuralcb.records.formats.table import TABLE_CELLS, Findings, Table, check_width, quoted, unpacks_too_large
from neuralcb.records.record_table import nulls

_DAMAGED = (
    "The Parquet file is damaged, cut short, or has a row group too large to decode. "
    "Write it again, with row groups of about 100,000 rows."
)
_FAILURES = (PolarsError, PanicException, ArithmeticError, RuntimeError, TypeError, ValueError)
# Polars does not tell a column's logical type. These are the bytes that follow its name in the file's footer, in
# Thrift's compact form: the count of its children if it has any, perhaps a field id, and then the type.
_UUID = rb"(?:\x6c|\x55[\x80-\xff]*.\x1c)\xec\x00"
_VARIANT = rb"\x15.(?:\x5c|\x45[\x80-\xff]*.\x1c)\x0c\x20"
_SEARCHED_FOOTER_BYTES = 2**21  # the schema comes first
_FIRST_ROWS = 5_000


def parquet_tables(
    parquet: Path, rows_as_text: Path, text_limit: int, findings: Findings, only_beginning: bool = False
) -> Iterator[Table]:
    damaged = Invalid(_DAMAGED, code="damaged_file", format="Parquet")
    return decoded_tables(
        _decode, parquet, rows_as_text, findings, failure=damaged, text_limit=text_limit, only_beginning=only_beginning
    )


def _decode(parquet: Path, _: Findings, text_limit: int, only_beginning: bool) -> Iterator[Table]:
    scan = pl.scan_parquet(parquet, glob=False, hive_partitioning=False, low_memory=True)
    schema = _schema(scan, parquet)
    header = schema.names()
    check_width(len(header))
    too_large = unpacks_too_large(text_limit, "a Parquet file of its size", "Send it in several files, or as CSV.")
    if scan.select(pl.len()).collect().item() * len(header) > text_limit:
        raise too_large
    uuids = {name for name in _names_of_type(parquet, _UUID) if schema.get(name) == pl.Binary}
    unusable = {name: type_name(dtype) for name, dtype in schema.items() if not _can_be_read(scan, name, dtype)}
    if only_beginning:
        scan = scan.head(min(_FIRST_ROWS, TABLE_CELLS // max(1, len(header))))
    line, size = 1, 0
    for frame in _frames(scan.with_columns(pl.lit(None).alias(name) for name in unusable), schema):
        columns = []
        for column in frame.get_columns():
            try:
                columns.append(uuid_text(column) if column.name in uuids else as_text(column))
            except _FAILURES:
                unusable[column.name] = type_name(column.dtype)
                columns.append(nulls(len(frame), pl.String()))
        table = Table(header, columns, pl.int_range(line, line + len(frame), eager=True), unusable=unusable)
        line, size = line + len(frame), size + int(table.row_bytes().sum())
        if size > text_limit:
            raise too_large
        yield table


def _schema(scan: pl.LazyFrame, parquet: Path) -> pl.Schema:
    try:
        return scan.collect_schema()
    except PolarsError:
        if not (variants := _names_of_type(parquet, _VARIANT)):
            raise
    raise Invalid(
        f"Column {quoted(variants[0])} is a VARIANT, and a file with that type cannot be read. "
        "Write it again with that column cast to JSON, or without it.",
        code="unusable_column",
        column=variants[0],
        type="VARIANT",
    )


def _names_of_type(parquet: Path, logical_type: bytes) -> list[str]:
    with parquet.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        file.seek(-4 - length, os.SEEK_CUR)
        footer = file.read(min(length, _SEARCHED_FOOTER_BYTES))
    found = re.findall(rb"\x18[\x80-\xff]?[\x00-\x7f]([^\x00-\x09\x0b-\x1f]{1,1024}?)" + logical_type, footer, re.S)
    return [name.decode(errors="replace") for name in found]


def _can_be_read(scan: pl.LazyFrame, name: str, dtype: pl.DataType) -> bool:
    """Only types that Polars may lack are tried, since in any other column a failure means damage."""
    if isinstance(dtype, pl.Decimal):
        return dtype.precision <= 38
    if "nanoseconds" not in str(dtype) and "Decimal" not in str(dtype):  # the first is a member of an INTERVAL
        return True
    with contextlib.suppress(*_FAILURES):
        scan.select(pl.selectors.by_name(name)).head(1).collect()
        return True
    return False


def _frames(scan: pl.LazyFrame, schema: pl.Schema) -> Iterator[pl.DataFrame]:
    nested = any(dtype.is_nested() or isinstance(dtype, pl.BaseExtension) for dtype in schema.dtypes())
    yield from scan.collect_batches(chunk_size=1_000 if nested else min(50_000, TABLE_CELLS // max(1, len(schema))))
