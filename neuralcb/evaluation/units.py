"""What the rows of a log amount to: a row may stand for many records, and a unit's records depend on each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb.records.log import Records


@dataclass(frozen=True)
class Units:
    """The independent units behind some rows. A record that names no unit is a unit by itself.

    Arrays "by unit" have one entry for each named unit, and one for each other row, which counts `repeats` times.
    """

    counts: NDArray[np.float64]  # for each row, the records that it stands for
    names: NDArray[np.uint64]  # for each row, its unit or 0

    @classmethod
    def of(cls, records: Records) -> "Units":
        return cls(records.counts, records.units)

    @classmethod
    def alone(cls, rows: int) -> "Units":
        return cls(np.ones(rows), np.zeros(rows, np.uint64))

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Units":
        return Units(self.counts[rows], self.names[rows])

    @cached_property
    def records(self) -> float:
        return float(self.counts.sum())

    def total(self, values: NDArray[Any]) -> float:
        """The sum over all records of a value that is given for each row."""
        return float((self.counts * values).sum())

    def mean(self, values: NDArray[Any]) -> float:
        return self.total(values) / self.records

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """Each row's place in the arrays by unit."""
        named = self.names != 0
        places: NDArray[np.intp] = np.cumsum(~named) - 1
        places[named] = (~named).sum() + np.unique(self.names[named], return_inverse=True)[1]
        return places

    @cached_property
    def repeats(self) -> NDArray[np.float64]:
        repeats = np.ones(self.places.max(initial=-1) + 1)
        repeats[self.places] = np.where(self.names == 0, self.counts, 1)
        return repeats

    @cached_property
    def sizes(self) -> NDArray[np.float64]:
        """The records of each unit."""
        return self.sums(np.ones(len(self.counts)))

    @property
    def are_single_records(self) -> bool:
        return bool((self.sizes == 1).all())

    def sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """The sum of the values by unit."""
        return np.bincount(self.places, np.where(self.names == 0, 1, self.counts) * values).astype(np.float64)

    def effective_number(self, weights: NDArray[Any]) -> float:
        """Kish's measure: the number of units of equal weight that would be as precise."""
        sums = self.sums(weights)
        return float((self.repeats @ sums) ** 2 / (self.repeats @ sums**2)) if sums.any() else 0.0

    def design_effect(self, values: NDArray[Any]) -> float:
        """How many times the variance of the values' mean exceeds that of independent records. It is at least 1."""
        if self.are_single_records:
            return 1.0
        if not np.ptp(values):  # nothing shows how alike a unit's records are, so they may be copies
            return self.total(self.sizes[self.places]) / self.records
        deviations = values - self.mean(values)
        deviations /= np.abs(deviations).max()
        return max(1.0, float(self.repeats @ self.sums(deviations) ** 2) / self.total(deviations**2))
