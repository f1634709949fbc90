"""A file's timestamps. Local dates are read where the file leaves no doubt about their order."""

from functools import partial

import polars as pl

from neuralcb.records.checks.date_orders import DateOrders
from neuralcb.records.checks.distinct import CELL, RowErrors
from neuralcb.records.dates import YEAR_LAST, read_timestamp
from neuralcb.records.formats.table import quoted
from neuralcb.records.record_table import FIELDS
from neuralcb.records.values import feature_name, read_text

_CURE = "write it as 2024-01-31T09:30:00Z, or leave the column out"

_USUAL = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?(?:Z|\+00:00)?$"
QUICK_MICROSECONDS = (
    pl.when(CELL.str.contains(_USUAL))
    .then(CELL.str.strip_suffix("Z").str.strip_suffix("+00:00").str.replace(" ", "T", literal=True))
    .str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    .cast(pl.Int64)
)


def read_times(column: str, cells: pl.Series, orders: DateOrders, errors: RowErrors) -> pl.Series:
    """`column` is its name as it was written."""
    read = partial(microseconds, day_first=orders.day_first(feature_name(column), cells))
    return errors.read(column, cells, read, pl.Int64(), QUICK_MICROSECONDS, None).cast(FIELDS["timestamp"])


def microseconds(cell: str, day_first: bool | None = None) -> int | None:
    """The time since 1970. Raises ValueError with the cure."""
    text = cell.strip()
    if read_text(text) is None or text == "NaT":
        return None
    if day_first is None and YEAR_LAST.match(text):
        raise ValueError(f"the file does not show whether day or month comes first in {quoted(text)}; {_CURE}")
    try:
        return read_timestamp(text, day_first)
    except ValueError:
        raise ValueError(f"{quoted(cell)} is not a time in ISO 8601; {_CURE}") from None
