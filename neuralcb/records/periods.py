"""A log's time, cut into periods. Comparing actions within a period keeps a good month from passing for an effect."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

MOST_PERIODS = 24
_DAY = 86_400.0
CYCLES = {7 * _DAY: 7, _DAY: 6}  # the week and the day, each with the number of its parts


@dataclass(frozen=True)
class Periods:
    starts: list[float]  # in seconds since 1970; empty for a log without times
    end: float  # of the records that the periods were cut from
    later_length: float  # of each period after that

    @classmethod
    def of(cls, times: NDArray[np.float64], weights: NDArray[np.float64], most: int = MOST_PERIODS) -> "Periods":
        """Periods with about equally many records. `times` are NaN where none was logged."""
        dated = ~np.isnan(times)
        if not dated.any():
            return cls([], 0.0, 7 * _DAY)
        times = times[dated]
        starts = np.quantile(times, np.arange(most) / most, weights=weights[dated], method="inverted_cdf")
        return cls(np.unique(starts).tolist(), float(times.max()), max(float(np.ptp(times)) / most, _DAY))

    def __len__(self) -> int:
        return len(self.starts)

    def reach_back_to(self, times: NDArray[np.float64]) -> bool:
        """Whether none of the times is much earlier than the first period, which would have to take them all."""
        return not (self.starts and (times < self.starts[0] - self.later_length).any())

    def extended(self, times: NDArray[np.float64]) -> "Periods":
        """With further periods for the times after all of these."""
        later = times[times > self.end] - self.end
        starts = np.unique(np.nextafter(self.end, np.inf) + later // self.later_length * self.later_length)
        return replace(self, starts=self.starts + starts[starts > max(self.starts, default=-np.inf)].tolist())

    def places(self, times: NDArray[np.float64]) -> NDArray[np.intp]:
        """Each time's period, or one past the last where none was logged."""
        return np.where(np.isnan(times), len(self), np.searchsorted(self.starts[1:], times, side="right"))


def cycle_places(times: NDArray[np.float64]) -> list[NDArray[np.intp]]:
    """For each of `CYCLES`, each time's part of it, or one past the last where none was logged."""
    return [
        np.nan_to_num(times // (length / parts) % parts, nan=parts).astype(np.intp) for length, parts in CYCLES.items()
    ]
