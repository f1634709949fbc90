"""A sheet's cells as text, as the same table would be in CSV, but with every digit and with ISO 8601 dates.

fastexcel gives a column one type, while each cell has its own. Any cell can be had as text, but numbers then stop at
nine decimals, and dates look like text. So the sheet is read again as other types, which only some cells have.
"""

import functools
from collections.abc import Callable

import fastexcel
import polars as pl

from neuralcb.options import DecimalMark
from neuralcb.records.formats.table import check_width

_Read = Callable[[fastexcel.DType], pl.Series]  # one column, as that type

_DATE_AND_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:"
_DAY_MS = 86_400_000
_LONGEST_ELAPSED_MS = 59 * _DAY_MS  # a later day may be a real date, counted from 1900
_EXACT = 2**53  # a float holds every whole number below this


def sheet_cells(workbook: fastexcel.ExcelReader, sheet: str, decimal: DecimalMark | None) -> pl.DataFrame:
    """From the sheet's first row. A formula gives its stored result, and an error such as #DIV/0! gives null."""

    @functools.cache
    def read(dtype: fastexcel.DType) -> pl.DataFrame:
        loaded = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
        check_width(loaded.width)
        return pl.DataFrame(loaded) if loaded.width else pl.DataFrame()

    def reader(place: int) -> _Read:
        return lambda dtype: read(dtype).to_series(place)

    texts = read("string").get_columns()
    has_commas = decimal == "comma" or any(text.str.contains(r"^\P{L}*[0-9],[0-9]\P{L}*$").any() for text in texts)
    columns = []
    for place, text in enumerate(texts):
        text = _with_dates(_with_all_digits(text, reader(place)), reader(place))
        columns.append(_with_sure_points(text, reader(place)) if has_commas else text)
    return pl.DataFrame(columns)


def _is_number(read: _Read) -> pl.Series:
    """Text that looks like a number can be had as a float too, but not as a boolean."""
    return read("boolean").is_not_null()


def _with_all_digits(text: pl.Series, read: _Read) -> pl.Series:
    shown, number = text.cast(pl.Float64, strict=False), read("float")
    differs = (shown != number) & shown.is_finite()
    # A long id that was typed as a number has lost its last digits. As 1.2e+17 it cannot pass for the id.
    if (is_rounded := shown.abs() >= _EXACT).any():
        differs |= is_rounded & _is_number(read)
    places = differs.arg_true()
    return text.clone().scatter(places, number.gather(places).cast(pl.String)) if len(places) else text


def _with_dates(text: pl.Series, read: _Read) -> pl.Series:
    if not text.str.contains(_DATE_AND_TIME).any():
        return text
    # A date is stored as the time since the end of 1899, and so is a time of day, or a span such as 30:15:00.
    cells = pl.DataFrame({"text": text, "ms": read("duration").dt.total_milliseconds()})
    ms, length = pl.col("ms"), pl.col("ms").abs()
    clock = pl.format(
        "{}{}:{}",
        pl.when(ms < 0).then(pl.lit("-")).otherwise(pl.lit("")),
        (length // 3_600_000).cast(pl.String).str.zfill(2),
        length.cast(pl.Datetime("ms")).dt.to_string("%M:%S%.f"),
    )
    is_clock = (length < _DAY_MS) | (length.max() < _LONGEST_ELAPSED_MS)
    iso = pl.col("text").str.strip_suffix(" 00:00:00").str.replace(" ", "T")
    return cells.select(pl.when(ms.is_null()).then("text").when(is_clock).then(clock).otherwise(iso))[:, 0].alias(
        text.name
    )


def _with_sure_points(text: pl.Series, read: _Read) -> pl.Series:
    """Beside text such as 12,5 the number 1.234 would be read as 1234, and 1.2340 cannot be."""
    if not (is_doubtful := text.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$")).any():
        return text
    return (text + "0").zip_with((is_doubtful & _is_number(read)).fill_null(False), text)
