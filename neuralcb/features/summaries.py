"""What is remembered of one feature's values. Each summary has a bounded size, and draws no random numbers."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.values import (
    LARGEST_NUMBER,
    SPREADSHEET_DAYS,
    Numbers,
    as_category,
    as_moments,
    as_numbers,
    as_tags,
    as_words,
    days_before,
    days_between,
    is_date,
)
from neuralcb.records.dates import YEAR_LAST
from neuralcb.records.values import Value

_WORDS_IN_A_SENTENCE = 3
_LONGEST_LIST_OF_CODES = 64  # a longer array of numbers is no list of tags
_SMALLEST_MAGNITUDE = -32  # numbers nearer to 0 than 4 to this power share a band


class Band(NamedTuple):
    """The moments and the range of some numbers."""

    size: int
    mean: float
    squares: float  # the sum of squared distances from the mean
    low: float
    high: float

    @property
    def deviation(self) -> float:
        return math.sqrt(self.squares / self.size) if self.high > self.low else 0.0

    @classmethod
    def joined(cls, bands: Iterable["Band"]) -> "Band":
        parts = list(bands)
        size = sum(part.size for part in parts)
        mean = sum(part.size * part.mean for part in parts) / size
        squares = sum(part.squares + part.size * (part.mean - mean) ** 2 for part in parts)
        return cls(size, mean, squares, min(part.low for part in parts), max(part.high for part in parts))


@dataclass
class NumberSummary:
    """Moments for each sign and power of 4, so that absurd values can be left out afterwards."""

    bands: dict[int, Band] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(band.size for band in self.bands.values())

    def in_order(self) -> list[Band]:
        return [self.bands[key] for key in sorted(self.bands)]

    def add(self, numbers: Numbers) -> None:
        ordered = np.sort(numbers[~np.isnan(numbers)]).clip(-LARGEST_NUMBER, LARGEST_NUMBER)
        if not len(ordered):
            return
        magnitudes = np.maximum(np.frexp(ordered)[1] // 2 - _SMALLEST_MAGNITUDE, 1)
        keys = np.sign(ordered).astype(np.int32) * magnitudes
        starts = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1])
        sizes = np.diff(starts, append=len(ordered))
        means = np.add.reduceat(ordered, starts) / sizes
        squares = np.add.reduceat((ordered - means.repeat(sizes)) ** 2, starts)
        fields = sizes, means, squares, ordered[starts], ordered[starts + sizes - 1]
        for key, *figures in zip(keys[starts].tolist(), *(column.tolist() for column in fields), strict=True):
            band = Band(*figures)
            self.bands[key] = Band.joined([self.bands[key], band]) if key in self.bands else band

    def to_json(self) -> list[Any]:
        return [[key, *band] for key, band in self.bands.items()]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "NumberSummary":
        return cls({key: Band(*figures) for key, *figures in stored})


@dataclass
class ValueCounts:
    """The commonest values (Misra and Gries): one with more than a 1/capacity share is never lost."""

    counts: Counter[Value] = field(default_factory=Counter)
    complete: bool = True  # False once a value has been forgotten; the counts are then too low

    def add(self, counts: Mapping[Any, int], capacity: int) -> None:
        self.counts.update(counts)
        if len(self.counts) > 2 * capacity:
            floor = sorted(self.counts.values(), reverse=True)[capacity]
            self.counts = Counter({value: count - floor for value, count in self.counts.items() if count > floor})
            self.complete = False

    def to_json(self) -> list[Any]:
        return [list(self.counts), list(self.counts.values()), self.complete]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "ValueCounts":
        values, counts, complete = stored
        return cls(Counter(dict(zip(values, counts, strict=True))), complete)


@dataclass
class FeatureSummary:
    # How many values there were of each sort, and how each whole number stood to the one before it.
    tally: Counter[str] = field(default_factory=Counter)
    numbers: NumberSummary = field(default_factory=NumberSummary)
    values: ValueCounts = field(default_factory=ValueCounts)
    items: list[NumberSummary] = field(default_factory=list)  # one for each place in an embedding
    tags: ValueCounts = field(default_factory=ValueCounts)
    words: ValueCounts = field(default_factory=ValueCounts)  # in how many texts each stands
    # The days from a date to its decision. Only the whole log tells whether 01/02/2024 has its day first.
    days_if_day_first: NumberSummary = field(default_factory=NumberSummary)
    days_if_month_first: NumberSummary = field(default_factory=NumberSummary)
    days_if_numbers: NumberSummary = field(default_factory=NumberSummary)  # should they turn out to be dates

    def add(self, values: NDArray[Any], times: Numbers, capacity: int) -> None:
        """Take in a run of a column's values, in the log's order, with the times of their decisions."""
        if values.dtype != object:
            self.tally["booleans"] += len(values) if values.dtype == np.bool_ else 0
            self._add_numbers(values.astype(np.float64), times, capacity)
            return
        types = np.fromiter(map(type, values), object, len(values))
        is_array, is_text = types == list, types == str  # noqa: E721
        if is_array.any():
            self._add_arrays(values[is_array].tolist(), capacity)
        if is_text.any():
            self._add_texts(values[is_text], times[is_text], capacity)
        if (is_number := ~is_array & ~is_text).any():
            self.tally["booleans"] += int(np.count_nonzero(types == bool))  # noqa: E721
            self._add_numbers(values[is_number].astype(np.float64), times[is_number], capacity)

    def _add_texts(self, texts: NDArray[Any], times: Numbers, capacity: int) -> None:
        counts = Counter(texts.tolist())
        categories: Counter[Value | None] = Counter()
        words: Counter[str] = Counter()
        dates = set()
        for text, count in counts.items():
            categories[as_category(text)] += count
            if is_date(text):
                dates.add(text)
                self.tally["dates"] += count
                self.tally["local_dates"] += count * bool(YEAR_LAST.match(text))
            elif " " in text or text.isalpha() or not text.isascii():  # not worth the time for ids
                own = as_words(text)
                self.tally["sentences"] += count * (len(own) >= _WORDS_IN_A_SENTENCE)
                words.update(own if count == 1 else dict.fromkeys(own, count))
        self.tally["texts"] += len(texts)
        self.values.add(categories, capacity)
        self.words.add(words, capacity)
        if dates and not np.isnan(times).all():
            timed = np.fromiter(map(dates.__contains__, texts), bool, len(texts)) & ~np.isnan(times)
            self.tally["timed"] += int(np.count_nonzero(timed))
            days = days_before(texts[timed].tolist(), times[timed], day_first=True)
            self.days_if_day_first.add(days)
            if self.tally["local_dates"]:
                days = days_before(texts[timed].tolist(), times[timed], day_first=False)
            self.days_if_month_first.add(days)

    def _add_numbers(self, numbers: Numbers, times: Numbers, capacity: int) -> None:
        if np.count_nonzero(np.abs(numbers) >= SPREADSHEET_DAYS[0]) and not np.isnan(times).all():
            days = days_between(as_moments(numbers), times)
            self.days_if_numbers.add(days)
        numbers = numbers[~np.isnan(numbers)].clip(-LARGEST_NUMBER, LARGEST_NUMBER)
        self.numbers.add(numbers)
        self.tally["fractions"] += int(np.count_nonzero(numbers != np.rint(numbers)))
        if not self.tally["fractions"]:
            steps = np.diff(numbers)
            self.tally["steps"] += len(steps)
            self.tally["steps_of_one"] += int(np.count_nonzero(steps == 1))
            self.tally["rises"] += int(np.count_nonzero(steps > 0))
        elif not self.values.complete and not self.tally["texts"]:
            return  # a measurement with countless values: counting them would only cost time
        values, counts = np.unique(numbers, return_counts=True)
        self.values.add(dict(zip(values.tolist(), counts.tolist(), strict=True)), capacity)

    def _add_arrays(self, arrays: list[list[Any]], capacity: int) -> None:
        self.tally["arrays"] += len(arrays)
        self.tally["empty_arrays"] += arrays.count([])
        lengths = Counter(len(items) for items in arrays if items)
        length = len(self.items) or max(lengths, key=lengths.__getitem__, default=0)
        fitting = [items for items in arrays if items and len(items) == length]
        matrix = as_numbers(list(chain.from_iterable(fitting))).reshape(len(fitting), length)
        matrix = matrix[np.isnan(matrix).sum(axis=1) * 2 < length]  # (vectors, length)
        if len(matrix):
            self.tally["vectors"] += len(matrix)
            self.items = self.items or [NumberSummary() for _ in range(length)]
            for summary, numbers in zip(self.items, matrix.T, strict=True):
                summary.add(numbers)
        may_be_tags = (items for items in arrays if items and _may_be_tags(items))
        self.tags.add(Counter(chain.from_iterable(map(as_tags, may_be_tags))), capacity)

    def days(self, day_first: bool | None) -> NumberSummary:
        if not self.tally["dates"]:
            return self.days_if_numbers
        return self.days_if_day_first if day_first else self.days_if_month_first

    def to_json(self) -> dict[str, Any]:
        return {
            "tally": dict(+self.tally),
            "numbers": self.numbers.to_json(),
            "values": self.values.to_json(),
            "items": [summary.to_json() for summary in self.items],
            "tags": self.tags.to_json(),
            "words": self.words.to_json(),
            "days": [
                self.days_if_day_first.to_json(),
                self.days_if_month_first.to_json(),
                self.days_if_numbers.to_json(),
            ],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FeatureSummary":
        return cls(
            Counter(stored["tally"]),
            NumberSummary.from_json(stored["numbers"]),
            ValueCounts.from_json(stored["values"]),
            [NumberSummary.from_json(summary) for summary in stored["items"]],
            ValueCounts.from_json(stored["tags"]),
            ValueCounts.from_json(stored["words"]),
            *map(NumberSummary.from_json, stored["days"]),
        )


def _may_be_tags(items: list[Any]) -> bool:
    return isinstance(items[0], str) or (len(items) <= _LONGEST_LIST_OF_CODES and float not in map(type, items))
