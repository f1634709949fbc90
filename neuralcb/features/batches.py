"""The values of a model's features in some contexts, which come as a log's columns or as the objects of requests.

Turning a request into columns would cost more than scoring it. A property test holds the two forms equal.
"""

import time
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Protocol

import numpy as np

from neuralcb.features.surprises import Surprises
from neuralcb.features.values import Numbers, ReadValue, as_numbers
from neuralcb.records.context_columns import Column, ContextColumns
from neuralcb.records.contexts import as_object, flatten
from neuralcb.records.values import Context, Features

Row = tuple[Any, ...]

_MANY_CONTEXTS = 32


class Batch(Protocol):
    """Features are addressed by their place in the encoder's order."""

    def __len__(self) -> int: ...

    def values(self, start: int, count: int) -> list[Any]:
        """`count` values from each context, end to end. None where one is missing."""

    def numbers(self, start: int, count: int, read: ReadValue) -> Numbers:
        """The same as (contexts, count). NaN where one is no number."""

    def value(self, row: int, place: int) -> Any: ...

    def times(self) -> Numbers:
        """When each decision is made, in seconds since 1970."""


class ColumnBatch:
    def __init__(self, contexts: ContextColumns, names: list[str]) -> None:
        absent = Column(np.zeros(0, np.intp), np.zeros(0))
        self._contexts, self._columns = contexts, [contexts.columns.get(name, absent) for name in names]

    def __len__(self) -> int:
        return len(self._contexts)

    def values(self, start: int, count: int) -> list[Any]:
        values = np.full((len(self), count), None, object)
        for place, column in enumerate(self._columns[start : start + count]):
            values[column.rows, place] = column.values
        return list(values.ravel())

    def numbers(self, start: int, count: int, read: ReadValue) -> Numbers:
        numbers = np.full((count, len(self)), np.nan)
        for target, (rows, values) in zip(numbers, self._columns[start : start + count], strict=True):
            target[rows] = as_numbers(values.tolist(), read) if values.dtype == object else values
        return numbers.T

    def value(self, row: int, place: int) -> Any:
        rows, values = self._columns[place]
        found = rows.searchsorted(row)
        return values.item(found) if found < len(rows) and rows[found] == row else None

    def times(self) -> Numbers:
        return self._contexts.times


class RowBatch:
    """Turning a few requests into columns would cost more than scoring them."""

    def __init__(self, rows: list[Row], times: Sequence[float | None] | None) -> None:
        self._rows, self._times = rows, times

    def __len__(self) -> int:
        return len(self._rows)

    def values(self, start: int, count: int) -> list[Any]:
        values: list[Any] = []
        for row in self._rows:
            values += row[start : start + count]
        return values

    def numbers(self, start: int, count: int, read: ReadValue) -> Numbers:
        return as_numbers(self.values(start, count), read).reshape(len(self._rows), count)

    def value(self, row: int, place: int) -> Any:
        return self._rows[row][place]

    def times(self) -> Numbers:
        now = time.time()
        return np.array([now if moment is None else moment for moment in self._times or [None] * len(self)])


class RowMaker:
    """Puts the values of contexts in the order of `names`."""

    def __init__(self, names: list[str], ignored: list[str]) -> None:
        self._names = names + ignored
        self._name_set = frozenset(self._names)
        self._row_by_keys = _row_getter(self._names)

    def rows(self, contexts: Sequence[Context], surprises: Surprises) -> list[Row]:
        rows: list[Row] = []
        row_by_keys = self._row_by_keys
        if len(contexts) >= _MANY_CONTEXTS and type(contexts[0]) is dict:
            # The contexts of a batch share their key objects, and a dict finds its own keys twice as fast.
            own_keys = {key: key for key in contexts[0]}
            row_by_keys = _row_getter([own_keys.get(name, name) for name in self._names])
        for context in contexts:
            features = context if type(context) is dict else as_object(context)
            if len(features) == len(self._names):
                try:  # the usual case: spelled as in the log, with nothing absent
                    rows.append(row_by_keys(features))
                    continue
                except KeyError:
                    pass
            rows.append(self._row_by_names(features, len(rows), surprises))
        return rows

    def _row_by_names(self, features: Features, row: int, surprises: Surprises) -> Row:
        if not self._name_set.issuperset(features) or dict in map(type, features.values()):
            features = flatten(features)
            for name in features if surprises.warn else ():
                if name not in self._name_set:
                    surprises.unknown(row, name)
        return tuple(map(features.get, self._names))


def _row_getter(keys: list[str]) -> Callable[[Features], Row]:
    if len(keys) > 1:  # with fewer, itemgetter returns no tuple
        return itemgetter(*keys)
    return lambda features: tuple([features[key] for key in keys])
