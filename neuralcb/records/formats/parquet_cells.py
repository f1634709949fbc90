"""A typed column as text cells, spelled as the same table would be in CSV."""

import uuid
from datetime import date, datetime, timedelta
from typing import Any

import orjson
import polars as pl

from neuralcb.records.formats.table import JSON_MARK

_PERIOD_MINUTES = {"h": 60, "H": 60, "min": 1, "T": 1}
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_PER_DAY = {"ms": 86_400_000, "us": 86_400_000_000}
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_BRACKETS = {"left": "[)", "right": "(]", "both": "[]", "neither": "()"}


def as_text(column: pl.Series) -> pl.Series:
    """Raises an error, of whichever kind Polars likes, for a type that has no spelling."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        return _extension_text(column.ext.storage(), dtype)
    if dtype.is_nested():
        return pl.Series([_nested_cell(value) for value in _as_json_types(column).to_list()], dtype=pl.String)
    if isinstance(dtype, pl.Duration):
        return as_text(column.dt.total_microseconds() / 1e6)
    if isinstance(dtype, pl.Datetime):
        return _time_text(_finite(column, _PER_DAY.get(dtype.time_unit)), dtype)
    if dtype == pl.Date:
        return _finite(column, 1).cast(pl.String)
    if dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0+$", "")
    if dtype.is_float():
        return column.cast(pl.String).str.replace(r"^(-?[0-9]{1,15})\.0+$", "$1").replace("NaN", None)
    try:
        return column.cast(pl.String)
    except pl.exceptions.ComputeError:
        return column.bin.encode("hex")  # bytes that are no text, such as a hash


def uuid_text(column: pl.Series) -> pl.Series:
    return column.bin.encode("hex").str.replace("^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def type_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.BaseExtension):
        return f"{dtype.ext_name()} {dtype.ext_metadata() or ''}".strip()
    return "INTERVAL" if "nanoseconds" in str(dtype) else str(dtype)


def _time_text(times: pl.Series, dtype: pl.Datetime) -> pl.Series:
    zone = dtype.time_zone or ""
    if not zone.startswith(("+", "-")):
        return times.dt.to_string("iso:strict")
    # Polars knows zones only by name.
    offset = datetime.strptime(zone, "%z").utcoffset() or timedelta()
    return (times.to_physical().cast(pl.Datetime(dtype.time_unit)) + offset).dt.to_string("iso:strict") + zone


def _finite(times: pl.Series, per_day: int | None) -> pl.Series:
    """SQL's 'infinity', which marks a period that has not ended, is missing."""
    if per_day is None:  # nanoseconds span only some centuries
        return times
    is_finite = (times.to_physical() // per_day).is_between(_FIRST_DAY, _LAST_DAY)
    return times if is_finite.all() else pl.select(pl.when(is_finite).then(times)).to_series()


def _extension_text(storage: pl.Series, dtype: pl.BaseExtension) -> pl.Series:
    name, metadata = dtype.ext_name(), dtype.ext_metadata() or "{}"
    if name == "pandas.period":
        return pl.select(_period(pl.lit(storage), orjson.loads(metadata)["freq"])).to_series()
    if name == "pandas.interval":
        brackets = _BRACKETS[orjson.loads(metadata)["closed"]]
        left, right = (storage.struct.field(end).cast(pl.String) for end in ("left", "right"))
        return brackets[0] + left + ", " + right + brackets[1]
    return as_text(storage.cast(pl.Boolean) if name == "arrow.bool8" else storage)


def _period(ordinal: pl.Expr, frequency: str) -> pl.Expr:
    """As pandas prints it. It stores the count of such periods since 1970."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A"):
        return (1970 + ordinal).cast(pl.String)
    if unit == "Q":
        return pl.format("{}Q{}", 1970 + ordinal // 4, ordinal % 4 + 1)
    if unit == "M":
        return pl.date(1970 + ordinal // 12, ordinal % 12 + 1, 1).dt.to_string("%Y-%m")
    if unit == "W":
        last_day = 7 * ordinal + _WEEKDAYS.index(anchor) - 4
        return pl.format("{}/{}", (last_day - 6).cast(pl.Date), last_day.cast(pl.Date))
    if unit == "D":
        return ordinal.cast(pl.Date).cast(pl.String)
    if unit in _PERIOD_MINUTES:
        return pl.from_epoch(ordinal * _PERIOD_MINUTES[unit] * 60).dt.to_string("%Y-%m-%d %H:%M")
    raise ValueError(f"periods of {frequency} have no spelling")


def _as_json_types(column: pl.Series) -> pl.Series:
    """Short floats pass through text, so that 0.1 does not become 0.10000000149."""

    def with_floats_as(dtype: Any, new: Any) -> Any:
        if isinstance(dtype, pl.Struct):
            return pl.Struct({field.name: with_floats_as(field.dtype, new) for field in dtype.fields})
        if isinstance(dtype, pl.List | pl.Array):
            return pl.List(with_floats_as(dtype.inner, new))
        return new if dtype == pl.Float32 or dtype.is_decimal() else dtype

    as_text, as_float = (with_floats_as(column.dtype, new) for new in (pl.String, pl.Float64))
    return column if as_text == as_float else column.cast(as_text).cast(as_float)


def _nested_cell(value: Any) -> str | None:
    if value is None:
        return None
    return JSON_MARK + orjson.dumps(value, default=_nested_text, option=orjson.OPT_NON_STR_KEYS).decode()


def _nested_text(value: object) -> str:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
