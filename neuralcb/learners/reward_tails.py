"""The lowest and highest rewards of a log, and which of them are plainly errors.

Size alone makes no error: one sale pays for thousands of letters, and one claim costs thousands of premiums. So a
reward is an error only if it is rare and a gap parts it from the rest that no such trade explains.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb.records.log import Records

KEPT_VALUES = 256  # distinct ones, at each end
_MOST_ERRORS = 0.05  # of the records
_ERROR_GAP = 1e6  # times the largest other reward, for each record: what recurs is less likely an accident
_ONLY_OUTCOME_GAP = 1e9  # in the reward's units, for a log's only gains or only losses: the rest may be mere costs
_ROUNDING = 1e-9  # what revenue less cost may leave of 0
_WIDE_GAP = 100  # gives a placeholder away, and earns any other rare reward a warning
# What programs write for "unknown": a row of nines, or the largest integer.
_PLACEHOLDERS = [10.0**digits - 1 for digits in range(4, 16)] + [2.0**31 - 1, 2.0**31, 2.0**32 - 1]
_DEAREST_PRICE_OF_NINES = 99_999_999
_CURE = "delete the upload and send it again mended"


@dataclass(frozen=True, eq=False)
class RewardTails:
    """Its size is bounded, and it does not depend on how a log is ordered or cut into uploads."""

    values: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))  # distinct and rising
    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    records: int = 0
    accepted_size: float = 0.0  # rewards up to this size are known to be real

    @classmethod
    def of(
        cls, rewards: NDArray[np.float64], accepted: NDArray[np.float64], repeats: NDArray[np.float64]
    ) -> "RewardTails":
        """For a part of a log, of which the `accepted` rewards have been taken as real."""
        return cls(accepted_size=float(np.abs(accepted).max(initial=0))).added(accepted).added(rewards, repeats)

    def added(self, rewards: NDArray[np.float64], repeats: NDArray[np.float64] | None = None) -> "RewardTails":
        """`repeats` says how many records have each reward, if not one."""
        repeats = np.ones(len(rewards)) if repeats is None else repeats
        values, places = np.unique(np.append(self.values, rewards), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, repeats)).astype(np.int64)
        middle = slice(KEPT_VALUES, -KEPT_VALUES)
        values, counts = np.delete(values, middle), np.delete(counts, middle)
        return replace(self, values=values, counts=counts, records=self.records + round(repeats.sum()))

    def is_error(self, rewards: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.abs(rewards) >= self._smallest_error

    def without_errors(self, records: Records) -> Records:
        errors = self.is_error(records.rewards)
        return records.take(np.flatnonzero(~errors)) if errors.any() else records

    @property
    def errors(self) -> int:
        return int(self.counts[self.is_error(self.values)].sum())

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and highest reward that is no error."""
        sound = self.values[~self.is_error(self.values)]
        return float(sound[0]), float(sound[-1])

    def agrees_with(self, earlier: "RewardTails") -> bool:
        """Whether the same earlier rewards are errors. More sales can show that the first was real."""
        return np.array_equal(self.is_error(earlier.values), earlier.is_error(earlier.values))

    def error_warning(self, step: str) -> str | None:
        """`step` names what left the errors out, such as "Training"."""
        if not self.errors:
            return None
        errors = self.is_error(self.values)
        example, (lowest, highest) = self.values[errors][self.counts[errors].argmax()], self.range
        what = (
            f"1 record whose reward, {example:.15g}, is plainly an error"
            if self.errors == 1
            else f"{self.errors:,} records whose rewards, such as {example:.15g}, are plainly errors"
        )
        others = f"the others lie between {lowest:g} and {highest:g}"
        return f"{step} left out {what}: {others}. To correct the log, {_CURE}."

    def training_warnings(self) -> list[str]:
        return [warning for warning in (self.error_warning("Training"), self._outlier_warning()) if warning]

    def to_json(self) -> list[Any]:
        return [self.values.tolist(), self.counts.tolist(), self.records]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "RewardTails":
        values, counts, records = stored
        return cls(np.array(values, np.float64), np.array(counts, np.int64), records)

    def _largest_first(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        order = np.argsort(-np.abs(self.values))
        return self.values[order], self.counts[order]

    @cached_property
    def _smallest_error(self) -> float:
        """The size from which rewards are errors; infinite if none is."""
        values, counts = self._largest_first()
        sizes = np.abs(values[:KEPT_VALUES])  # further in, the next largest value may have been forgotten
        for cut in np.flatnonzero(sizes[:-1] / _WIDE_GAP >= sizes[1:])[::-1] + 1:
            is_rare = counts[:cut].sum() <= max(1, _MOST_ERRORS * self.records)
            if (
                is_rare
                and sizes[cut - 1] > self.accepted_size
                and _are_errors(values[:cut], counts[:cut], others=values[cut:])
            ):
                return float(sizes[cut - 1])
        return np.inf

    def _outlier_warning(self) -> str | None:
        values, counts = self._largest_first()
        sound = ~self.is_error(values)
        values, counts = values[sound], counts[sound]
        sizes = np.abs(values[:KEPT_VALUES])
        for cut in np.flatnonzero((sizes[:-1] / _WIDE_GAP >= sizes[1:]) & (sizes[1:] > 0)) + 1:
            count = int(counts[:cut].sum())
            # Sales among mere costs are as expected. Sales that dwarf the other sales are not.
            dwarfs_its_kind = (values[cut:] * np.sign(values[0]) > _ROUNDING).any()
            if count == 1 or (dwarfs_its_kind and count <= _MOST_ERRORS * self.records):
                what = (
                    f"One reward, {values[0]:.15g}, is"
                    if count == 1
                    else f"{count:,} rewards, up to {values[0]:.15g}, are"
                )
                return (
                    f"{what} at least {_WIDE_GAP} times the size of any other. That was taken as real, so it weighs "
                    f"heavily on the model. If it is a mistake, {_CURE}."
                )
        return None


def _are_errors(suspects: NDArray[np.float64], counts: NDArray[np.int64], others: NDArray[np.float64]) -> bool:
    largest = float(np.abs(others).max())
    yardstick = max(largest, 1.0)  # revenue less cost can leave 1e-17, beside which any sale would look absurd
    is_placeholder = np.isin(np.abs(suspects), _PLACEHOLDERS)
    if others.max() <= _ROUNDING:  # the log's only gains are its sales, even at a price of nines
        is_placeholder &= (suspects < 0) | (suspects > _DEAREST_PRICE_OF_NINES)
    if not largest:  # zeros say nothing of how large a reward may be
        return bool(is_placeholder.all())
    is_only_outcome = ~np.isin(np.sign(suspects), np.sign(others))
    gaps = np.maximum(_ERROR_GAP * yardstick, _ONLY_OUTCOME_GAP * is_only_outcome)
    return bool((is_placeholder | (np.abs(suspects) / max(counts[~is_placeholder].sum(), 1) >= gaps)).all())
