"""One feature of some records in the user's own units, as rules and groups read it. It needs no model."""

from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.values import Numbers, as_dates, as_numbers, as_tags, days_between
from neuralcb.records.context_columns import Column, ContextColumns, Rows
from neuralcb.records.dates import YEAR_LAST
from neuralcb.records.values import Value, read_value

Mask = NDArray[np.bool_]
Measure = Literal["number", "date", "days"]  # the value itself, seconds since 1970, or days before the decision

_ABSENT = Column(np.zeros(0, np.intp), np.zeros(0))


class ColumnValues:
    """Each distinct value is read once, and each record holds one of them, or none, or as tags several."""

    def __init__(self, contexts: ContextColumns, name: str) -> None:
        self._column, self._times = contexts.columns.get(name, _ABSENT), contexts.times
        self._measured: dict[Measure, Numbers] = {}

    def __len__(self) -> int:
        return len(self._times)

    @cached_property
    def is_missing(self) -> Mask:
        return ~self._mask(self._column.rows)

    @cached_property
    def has_arrays(self) -> bool:
        return self._column.values.dtype == object and list in set(map(type, self._column.values))

    @cached_property
    def coded(self) -> tuple[list[Value], Rows, NDArray[np.intp]]:
        """The distinct values, and for each time that one is held, the record and the value's place among them."""
        rows, values = self._column
        items = values.tolist()
        if self.has_arrays:
            tags = list(map(as_tags, items))
            rows, items = rows.repeat(list(map(len, tags))), list(chain.from_iterable(tags))
        places = {value: place for place, value in enumerate(dict.fromkeys(items))}
        distinct: list[Any] = [read_value(value) if type(value) is float else value for value in places]
        return distinct, rows, np.fromiter(map(places.__getitem__, items), np.intp, len(items))

    @cached_property
    def _places(self) -> dict[Value, int]:
        return {value: place for place, value in enumerate(self.coded[0])}

    def has(self, value: Value | None) -> bool:
        """Whether any record holds it."""
        return bool(self.is_missing.any()) if value is None else value in self._places

    def is_among(self, values: tuple[Value | None, ...]) -> Mask:
        distinct, rows, codes = self.coded
        is_wanted = np.zeros(len(distinct), np.bool_)
        is_wanted[[self._places[value] for value in values if value is not None and self.has(value)]] = True
        holds = self._mask(rows[is_wanted[codes]])
        return holds | self.is_missing if None in values else holds

    def measured(self, measure: Measure) -> Numbers:
        """For each record; NaN where its value has no such measure."""
        if measure not in self._measured:
            self._measured[measure] = self._measure(measure)
        return self._measured[measure]

    def _measure(self, measure: Measure) -> Numbers:
        if measure == "days":
            return days_between(self.measured("date"), self._times)
        numbers = np.full(len(self), np.nan)
        if measure == "number" and self._column.values.dtype != object:
            numbers[self._column.rows] = self._column.values
        else:
            distinct, rows, codes = self.coded
            read = as_numbers(distinct) if measure == "number" else as_dates(distinct, _has_day_first(distinct))
            numbers[rows] = read[codes]
        return numbers

    def _mask(self, rows: Rows) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        mask[rows] = True
        return mask


def _has_day_first(values: list[Value]) -> bool | None:
    """The order under which more local dates are real ones. None if nothing tells them apart."""
    dates = [date for value in values if isinstance(value, str) and (date := YEAR_LAST.match(value))]
    lead = sum((int(date[1]) > 12) - (int(date[2]) > 12) for date in dates)
    return lead > 0 if lead else None
