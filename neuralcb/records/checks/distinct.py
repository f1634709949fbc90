"""Read each distinct cell once: most columns hold few values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from neuralcb import limits
from neuralcb.errors import RecordError
from neuralcb.records.formats.table import Findings
from neuralcb.records.record_table import nulls
from neuralcb.records.values import NUMBER_PATTERN

CELL = pl.col("cell")
_FLOAT = CELL.cast(pl.Float64, strict=False)
QUICK_NUMBER = pl.when(CELL.str.contains(f"^{NUMBER_PATTERN}$") & _FLOAT.is_finite()).then(_FLOAT)
Reader = Callable[[str], Any]  # raises ValueError with the cure


@dataclass(frozen=True)
class Distinct:
    cells: pl.Series  # each one once; the first is null
    places: pl.Series  # where each of the original cells is in `cells`

    @classmethod
    def of(cls, column: pl.Series) -> "Distinct":
        cells = column.drop_nulls().unique()
        if len(cells) == len(column):  # ids, for which the lookup below is slowest
            cells, places = column, pl.int_range(1, len(column) + 1, dtype=pl.UInt32, eager=True)
        else:
            places = (column.cast(pl.Enum(cells)).to_physical().cast(pl.UInt32) + 1).fill_null(0)
        return cls(pl.concat([pl.Series("cell", [None], pl.String), cells]), places)


def read_cells(
    cells: pl.Series, read: Reader, dtype: pl.DataType, quick: pl.Expr | None = None
) -> tuple[pl.Series, pl.Series | None]:
    """The value of each cell, and its error if there is any.

    `read` defines the result. `quick` gives the same for the usual cells, all at once, and null for the rest.
    """
    values = cells.to_frame("cell").select(quick).to_series() if quick is not None else nulls(len(cells), dtype)
    rest = (values.is_null() & cells.is_not_null()).arg_true()
    if rest.is_empty():
        return values, None
    results: list[Any] = []
    errors: dict[int, str] = {}
    for cell in cells.gather(rest).to_list():
        try:
            results.append(read(cell))
        except ValueError as error:
            errors[rest[len(results)]] = str(error)
            results.append(None)
    values = values.scatter(rest, pl.Series(results, dtype=dtype))
    return values, nulls(len(cells), pl.String()).scatter(list(errors), list(errors.values())) if errors else None


class RowErrors:
    """The first error of each row of a table."""

    def __init__(self, lines: pl.Series) -> None:
        self._lines = lines
        self._first: pl.DataFrame | None = None
        self._left_out = pl.Series(dtype=pl.UInt32)

    def add(self, field: str, messages: pl.Series | None) -> None:
        """`messages` has one entry for each row, null where it is good."""
        if messages is None or messages.null_count() == len(messages):
            return
        found = messages.to_frame("message").with_row_index("row").drop_nulls().with_columns(field=pl.lit(field))
        both = found if self._first is None else pl.concat([self._first, found])
        self._first = both.unique("row", keep="first")

    def add_where(self, field: str, is_bad: pl.Series, message: str) -> None:
        if is_bad.any():
            self.add(field, pl.select(pl.when(is_bad).then(pl.lit(message))).to_series())

    def leave_out(self, is_void: pl.Series) -> None:
        """These rows stand for nothing, so they are neither good nor bad, whatever else they hold."""
        self._left_out = is_void.arg_true()

    def read(
        self,
        field: str,
        column: pl.Series,
        read: Reader,
        dtype: pl.DataType,
        quick: pl.Expr | None,
        respell: Callable[[pl.Series], pl.Series] | None,
    ) -> pl.Series:
        distinct = Distinct.of(column)
        values, errors = read_cells(respell(distinct.cells) if respell else distinct.cells, read, dtype, quick)
        self.add(field, None if errors is None else errors.gather(distinct.places))
        return values.gather(distinct.places)

    def bad_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.clear() if (bad := self._bad()) is None else rows[bad["row"]]

    def good_rows(self, rows: pl.DataFrame, findings: Findings) -> pl.DataFrame:
        """Report the bad rows, and return the others."""
        gone = self._left_out
        if (bad := self._bad()) is not None:
            reported = bad.sort("row").head(limits.REPORTED_ERRORS).iter_rows()
            findings.reject([RecordError(self._lines[row], field, text) for row, text, field in reported], len(bad))
            gone = pl.concat([gone, bad["row"]])
        return rows.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(gone.implode())) if len(gone) else rows

    def _bad(self) -> pl.DataFrame | None:
        return None if self._first is None else self._first.filter(~pl.col("row").is_in(self._left_out.implode()))
