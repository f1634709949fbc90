"""Python, numpy, pandas and Polars values as JSON. Those libraries are recognised without importing them."""

import enum
import math
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import orjson

_ROWS_AT_A_TIME = 10_000


def to_json(value: Any) -> bytes:
    return orjson.dumps(plain(value))


def rows_of(table: Any) -> Iterator[Any]:
    """The rows of a pandas or Polars frame as dicts, without a pandas index; or the items of any other iterable."""
    if _is(table, "pandas", "DataFrame"):
        if not table.columns.is_unique:
            raise ValueError(f"The frame has two columns called {table.columns[table.columns.duplicated()][0]!r}.")
        for start in range(0, len(table), _ROWS_AT_A_TIME):
            yield from table.iloc[start : start + _ROWS_AT_A_TIME].to_dict("records")
    elif _is(table, "polars", "DataFrame"):
        yield from table.iter_rows(named=True)
    elif isinstance(table, Mapping):
        yield table
    elif isinstance(table, Iterable) and not isinstance(table, str | bytes):
        yield from table
    else:
        raise TypeError(f"Expected a list of dicts, or a pandas or Polars DataFrame, not {type(table).__name__}.")


def plain(value: Any) -> Any:
    """The same value in JSON's own types, with None for every library's way to say that it is missing."""
    kind = type(value)
    if value is None or kind is bool or isinstance(value, str):
        return value
    if kind is int:
        return value if abs(value) < 2**63 else str(value)  # so long a number is an id
    if kind is float:
        if math.isinf(value):
            raise ValueError("An infinite number cannot be sent. Use None or NaN for a missing value.")
        return None if math.isnan(value) else value
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return plain(_simpler(value))


def _simpler(value: Any) -> Any:
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if _is(value, "pandas", "DataFrame") or _is(value, "polars", "DataFrame"):
        if len(value) != 1:
            raise ValueError(f"A frame that stands for one context must have one row, not {len(value):,}.")
        return next(rows_of(value))
    if _is(value, "pandas", "Series"):
        return value.to_dict()  # a row of a frame
    if _is(value, "pandas", "Period") or _is(value, "pandas", "Interval"):
        return str(value)
    if _is(value, "polars", "Series"):
        return value.to_list()
    if _is(value, "numpy", "ndarray") or _is(value, "numpy", "generic"):
        if value.dtype.kind in "mM":  # in nanoseconds, numpy would hand out a bare integer
            value = value.astype(f"{value.dtype.kind}8[us]")
        return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
    match value:
        case enum.Enum():
            return value.value
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case Decimal() if value.is_finite() and value == value.to_integral_value():
            return int(value)
        case Decimal() | float():
            return float(value)
        case int():
            return int(value)
        case set() | frozenset():
            return sorted(value, key=str)
        case uuid.UUID():
            return str(value)
    raise TypeError(f"A value of the type {type(value).__name__} cannot be sent. Make it a number or text.")


def _is(value: Any, library: str, name: str) -> bool:
    """A value cannot come from a library that nobody has imported."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))
