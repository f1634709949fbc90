"""The numbers, categories, tags and words of a batch, each written into the inputs in a few array operations.

`inputs` is (contexts, width + 1). Whatever has no column of its own is written to the last, which is thrown away.
"""

from itertools import chain, cycle, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.batches import Batch
from neuralcb.features.feature import CLIP, Feature
from neuralcb.features.surprises import Surprises
from neuralcb.features.values import (
    LARGEST_NUMBER,
    Numbers,
    ReadValue,
    as_category,
    as_numbers,
    as_tags,
    as_words,
    days_before,
)
from neuralcb.records.values import Value

Inputs = NDArray[np.float32]

_FAR_OUT = 0.5  # beyond the log's range, in spans of that range
_NO_COLUMN = -1
_LOOK_CLOSER = -2
_EXPECTED = {"number": "a number", "boolean": "true or false", "date": "a date such as 2024-01-31"}


def _column(column: int | None) -> int:
    return _NO_COLUMN if column is None else column


def _found(raw: object, read: ReadValue) -> object:
    return raw or None if isinstance(raw, list | dict) else read(raw)


class NumberBlock:
    """Single numbers, then dates, then embeddings. They are the first features of a batch."""

    def __init__(self, singles: list[Feature], embeddings: list[Feature], read: ReadValue) -> None:
        self._singles, self._embeddings, self._read = singles, embeddings, read
        self._dates = [feature for feature in singles if feature.type == "date"]
        self._owners = [feature for feature in singles + embeddings for _ in feature.scales]
        self._scales = [scale for feature in singles + embeddings for scale in feature.scales]
        figures = np.array([scale[1:] for scale in self._scales]).reshape(-1, 5)
        self._centres, self._gains, squashes, lows, highs = figures.T.copy()  # each (numbers,)
        self._squashed = np.flatnonzero(squashes)
        self._squashes = squashes[self._squashed]
        self._floors, self._ceilings = lows - _FAR_OUT * (highs - lows), highs + _FAR_OUT * (highs - lows)
        columns = [_column(scale.column) for scale in self._scales]
        # A slice is several times faster to write to than a list of columns.
        self._columns = slice(len(columns)) if columns == list(range(len(columns))) else np.array(columns)
        self._missing_columns = np.array([_column(feature.missing_column) for feature in singles], np.intp)

    def write(self, batch: Batch, inputs: Inputs, surprises: Surprises) -> None:
        count = len(self._singles) - len(self._dates)
        numbers = batch.numbers(0, count, self._read)  # (contexts, numbers)
        if self._dates or self._embeddings:
            dates = enumerate(self._dates, count)
            days = [days_before(batch.values(place, 1), batch.times(), date.day_first) for place, date in dates]
            places = enumerate(self._embeddings, len(self._singles))
            vectors = [self._vectors(batch.values(place, 1), feature, inputs, surprises) for place, feature in places]
            numbers = np.column_stack([numbers, *days, *vectors])
        familiar = (numbers >= self._floors) & (numbers <= self._ceilings)  # NaN is neither
        if np.count_nonzero(familiar) < familiar.size:
            numbers = numbers.clip(-LARGEST_NUMBER, LARGEST_NUMBER)
            self._report_missing(batch, numbers, inputs, surprises)
            self._report_far_out(numbers, surprises)
            numbers = np.where(np.isnan(numbers), self._centres, numbers)
        scaled = numbers - self._centres
        scaled *= self._gains
        if len(self._squashed):
            scaled[:, self._squashed] = np.arcsinh(scaled[:, self._squashed]) * self._squashes
        inputs[:, self._columns] = np.minimum(np.maximum(scaled, -CLIP, out=scaled), CLIP, out=scaled)

    def _vectors(self, values: list[Any], feature: Feature, inputs: Inputs, surprises: Surprises) -> Numbers:
        """(contexts, length), with NaN in the place of an embedding that is missing or has another length."""
        length = len(feature.scales)
        blank = [np.nan] * length
        arrays = (raw if type(raw) is list and len(raw) == length else blank for raw in values)
        vectors = as_numbers(list(chain.from_iterable(arrays)), self._read).reshape(len(values), length)
        for row in np.flatnonzero(np.isnan(vectors).sum(axis=1) * 2 >= length).tolist():
            inputs[row, _column(feature.missing_column)] = 1
            surprises.missing(row, feature, _found(values[row], self._read), f"an array of {length:,} numbers")
        return vectors

    def _report_missing(self, batch: Batch, numbers: Numbers, inputs: Inputs, surprises: Surprises) -> None:
        contexts, places = np.isnan(numbers[:, : len(self._singles)]).nonzero()
        inputs[contexts, self._missing_columns[places]] = 1
        for row, place in zip(contexts.tolist(), places.tolist(), strict=True):
            feature = self._singles[place]
            if surprises.warn or not feature.missing_share:
                surprises.missing(row, feature, _found(batch.value(row, place), self._read), _EXPECTED[feature.type])

    def _report_far_out(self, numbers: Numbers, surprises: Surprises) -> None:
        contexts, places = ((numbers < self._floors) | (numbers > self._ceilings)).nonzero()
        reported = None
        for row, place in zip(contexts.tolist(), places.tolist(), strict=True):
            feature, scale = self._owners[place], self._scales[place]
            if reported != (row, feature.name):  # an embedding counts once
                reported = row, feature.name
                surprises.far_out(row, feature, numbers[row, place], scale.low, scale.high)


def _columns_by_value(feature: Feature) -> dict[Value, int]:
    return dict.fromkeys(feature.rare, _column(feature.other_column)) | feature.categories


class CategoryBlock:
    def __init__(self, features: list[Feature], start: int, read: ReadValue) -> None:
        self._features, self._start, self._read = features, start, read
        self._tables = [_columns_by_value(feature) for feature in features]

    def write(self, batch: Batch, inputs: Inputs, surprises: Surprises) -> None:
        count = len(self._features)
        values = batch.values(self._start, count)
        try:
            columns = list(map(dict.get, cycle(self._tables), values, repeat(_LOOK_CLOSER)))
        except TypeError:  # an array or an object cannot be looked up
            columns = [_LOOK_CLOSER] * len(values)
        if _LOOK_CLOSER in columns:
            for place, column in enumerate(columns):
                if column == _LOOK_CLOSER:
                    columns[place] = self._look_closer(*divmod(place, count), values[place], surprises)
        inputs[np.arange(len(batch))[:, None], np.array(columns, np.intp).reshape(-1, count)] = 1

    def _look_closer(self, row: int, place: int, raw: object, surprises: Surprises) -> int:
        feature, value = self._features[place], as_category(raw, self._read)
        if value is None:
            surprises.missing(row, feature, _found(raw, self._read), "a single value")
            return _column(feature.missing_column)
        if value not in self._tables[place] and feature.knows_every_value:
            surprises.unseen(row, feature, value)
        return self._tables[place].get(value, _column(feature.other_column))


class TagBlock:
    def __init__(self, feature: Feature, place: int, read: ReadValue) -> None:
        self._feature, self._place, self._read = feature, place, read
        self._table = _columns_by_value(feature)

    def write(self, batch: Batch, inputs: Inputs, surprises: Surprises) -> None:
        feature = self._feature
        for row, raw in enumerate(batch.values(self._place, 1)):
            tags = as_tags(raw, self._read)
            if not tags and not isinstance(raw, list):
                inputs[row, _column(feature.missing_column)] = 1
                surprises.missing(row, feature, _found(raw, self._read), "an array of tags")
            for tag in tags:
                inputs[row, self._table.get(tag, _column(feature.other_column))] = 1
            unseen = [tag for tag in tags if tag not in self._table]
            if unseen and feature.knows_every_value:
                surprises.unseen(row, feature, unseen[0])


class WordBlock:
    """Free text always has new words, so those are no surprise."""

    def __init__(self, feature: Feature, place: int, read: ReadValue) -> None:
        self._feature, self._place, self._read = feature, place, read

    def write(self, batch: Batch, inputs: Inputs, surprises: Surprises) -> None:
        feature = self._feature
        for row, raw in enumerate(batch.values(self._place, 1)):
            value = self._read(raw)
            if value is None:
                inputs[row, _column(feature.missing_column)] = 1
                surprises.missing(row, feature, _found(raw, self._read), "text")
            elif isinstance(value, str):
                inputs[row, [feature.categories.get(word, _NO_COLUMN) for word in as_words(value)]] = 1
