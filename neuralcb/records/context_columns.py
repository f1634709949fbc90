"""The contexts of many records, feature by feature, as arrays."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from neuralcb.records.contexts import as_object, flatten, name_of
from neuralcb.records.record_table import CONTEXT_JSON, feature_columns
from neuralcb.records.values import Context, Features, read_value

Rows = NDArray[np.intp]


class Column(NamedTuple):
    """The values of one feature. Missing ones are left out, so a feature that few records have costs little."""

    rows: Rows  # rising
    values: NDArray[Any]  # of floats, of booleans, or else of objects: text, arrays, or a mixture


@dataclass(frozen=True)
class ContextColumns:
    columns: dict[str, Column]  # by dotted name
    times: NDArray[np.float64]  # when each decision was made, in seconds since 1970; NaN where the log does not say

    def __len__(self) -> int:
        return len(self.times)

    @classmethod
    def of(cls, contexts: Sequence[Context], times: NDArray[np.float64] | None = None) -> "ContextColumns":
        columns = _columns_of(contexts, np.arange(len(contexts)))
        return cls(_merged(columns), np.full(len(contexts), np.nan) if times is None else times)

    @classmethod
    def from_table(cls, records: pl.DataFrame) -> "ContextColumns":
        pieces: list[tuple[str, Column]] = []
        every_row = np.arange(len(records))
        for feature, value_type, column in feature_columns(records):
            rows = column.is_not_null().arg_true().to_numpy().astype(np.intp) if column.has_nulls() else every_row
            if value_type == "json":
                pieces += _columns_of([{feature: value} for value in parse_all(column.drop_nulls())], rows)
            else:
                pieces.append((feature, Column(rows, column.drop_nulls().to_numpy())))
        whole = records[CONTEXT_JSON]
        pieces += _columns_of(parse_all(whole.drop_nulls()), every_row[whole.is_not_null().to_numpy()])
        return cls(_merged(pieces), (records["timestamp"].dt.epoch("us") / 1e6).to_numpy())

    @classmethod
    def joined(cls, parts: Sequence["ContextColumns"]) -> "ContextColumns":
        starts = np.cumsum([0, *map(len, parts)])
        pieces: dict[str, list[tuple[Column, int]]] = defaultdict(list)
        for part, start in zip(parts, starts.tolist(), strict=False):
            for name, column in part.columns.items():
                pieces[name].append((column, start))
        columns, every_row = {}, np.arange(starts[-1])
        for name, some in pieces.items():
            values = _joined_values([column for column, _ in some])
            is_full = len(values) == len(every_row)  # such columns share their rows, which halves their memory
            rows = every_row if is_full else np.concatenate([column.rows + start for column, start in some])
            columns[name] = Column(rows, values)
        return cls(columns, np.concatenate([part.times for part in parts]))

    def take(self, rows: Rows) -> "ContextColumns":
        columns, every_row = {}, np.arange(len(rows))
        order = np.argsort(rows, kind="stable")
        in_order = rows[order]
        for name, column in self.columns.items():
            if len(column.rows) == len(self):
                columns[name] = Column(every_row, column.values[rows])
                continue
            # From the column's side, so that the cost follows its values and not the number of records.
            first, end = np.searchsorted(in_order, column.rows), np.searchsorted(in_order, column.rows, "right")
            sources = np.arange(len(column.rows)).repeat(end - first)
            targets = order[first[sources] + np.arange(len(sources)) - np.searchsorted(sources, sources)]
            columns[name] = Column(np.sort(targets), column.values[sources[np.argsort(targets)]])
        return ContextColumns(_merged(columns.items()), self.times[rows])


def parse_all(texts: pl.Series) -> list[Any]:
    """Each piece of JSON, or None."""
    if texts.null_count() == len(texts):
        return [None] * len(texts)
    values: list[Any] = orjson.loads(f"[{texts.fill_null('null').str.join(',').item()}]")
    return values


def _merged(pieces: Iterable[tuple[str, Column]]) -> dict[str, Column]:
    by_name: dict[str, list[Column]] = defaultdict(list)
    for name, piece in pieces:
        if len(piece.rows):
            by_name[name].append(piece)
    return {name: some[0] if len(some) == 1 else _one_column(some) for name, some in by_name.items()}


def _joined_values(pieces: list[Column]) -> NDArray[Any]:
    is_mixed = len({piece.values.dtype for piece in pieces}) > 1
    return np.concatenate([piece.values for piece in pieces], dtype=object if is_mixed else None)


def _one_column(pieces: list[Column]) -> Column:
    values, rows = _joined_values(pieces), np.concatenate([piece.rows for piece in pieces])
    # A record may give one name twice, as `a.b` and within `a`. The later counts, as it does in a request.
    rows, last = np.unique(rows[::-1], return_index=True)
    return Column(rows, values[::-1][last])


def _columns_of(contexts: Sequence[Context], rows: Rows) -> list[tuple[str, Column]]:
    objects = list(map(as_object, contexts))
    if (alike := _values_if_alike(objects)) is not None:
        return [(name, _read_column(rows, values)) for name, values in alike.items()]
    places: dict[str, list[int]] = defaultdict(list)
    scattered: dict[str, list[Any]] = defaultdict(list)
    for row, context in zip(rows.tolist(), objects, strict=True):
        for name, value in flatten(context).items():
            places[name].append(row)
            scattered[name].append(value)
    return [(name, _read_column(np.array(places[name]), values)) for name, values in scattered.items()]


def _values_if_alike(contexts: list[Features]) -> dict[str, list[Any]] | None:
    """The columns of contexts that are flat and have the same keys in the same order, without a Python loop."""
    keys = list(contexts[0]) if contexts else []
    names = list(map(name_of, keys))
    if len(set(names)) < len(names) or list(chain.from_iterable(contexts)) != keys * len(contexts):
        return None
    values = list(chain.from_iterable(map(dict.values, contexts)))
    if dict in set(map(type, values)):
        return None
    return {name: values[place :: len(names)] for place, name in enumerate(names)}


def _read_column(rows: Rows, values: list[Any]) -> Column:
    """Text is read here too, since format 1 stored money and percentages as they were written."""
    types = set(map(type, values))
    if not types <= {int, float} and types != {bool}:
        values = [value if type(value) is list else read_value(value) for value in values]
        if None in values:
            rows = rows[np.array([value is not None for value in values])]
            values = [value for value in values if value is not None]
        types = set(map(type, values))
    dtype = np.float64 if types <= {int, float} else np.bool_ if types == {bool} else object
    return Column(rows, np.fromiter(values, dtype, len(values)))
