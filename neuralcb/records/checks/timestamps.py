"""A file's timestamps. Local dates are read where the file leaves no doubt about their order."""

import polars as pl

from neuralcb.records.checks.distinct import CELL
from neuralcb.records.dates import YEAR_LAST, read_timestamp
from neuralcb.records.formats.table import quoted
from neuralcb.records.values import read_text

_CURE = "write it as 2024-01-31T09:30:00Z, or leave the column out"

_USUAL = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?(?:Z|\+00:00)?$"
QUICK_MICROSECONDS = (
    pl.when(CELL.str.contains(_USUAL))
    .then(CELL.str.strip_suffix("Z").str.strip_suffix("+00:00").str.replace(" ", "T", literal=True))
    .str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    .cast(pl.Int64)
)


class TimestampReader:
    """Reads the timestamps of one file."""

    def __init__(self) -> None:
        self._day_first: bool | None = None

    def settle(self, cells: pl.Series) -> None:
        """Learn the order of day and month from a date such as 31/01/2024."""
        if self._day_first is not None:
            return
        dates = cells.filter(cells.str.contains(YEAR_LAST.pattern))
        if len(dates):
            first, second = (bool((dates.str.extract(YEAR_LAST.pattern, n).cast(int) > 12).any()) for n in (1, 2))
            self._day_first = first if first != second else None

    def microseconds(self, cell: str) -> int | None:
        """The time since 1970. Raises ValueError with the cure."""
        text = cell.strip()
        if read_text(text) is None or text == "NaT":
            return None
        if self._day_first is None and YEAR_LAST.match(text):
            raise ValueError(f"the file does not show whether day or month comes first in {quoted(text)}; {_CURE}")
        try:
            return read_timestamp(text, self._day_first)
        except ValueError:
            raise ValueError(f"{quoted(cell)} is not a time in ISO 8601; {_CURE}") from None
