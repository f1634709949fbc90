"""The moments at which a change is looked for, and the test of one quantity before such a moment against after it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.drift.scored import FEWEST_ON_A_SIDE, Doubles, Scored

_GROWTH = 1.3  # of the records after a cut, from one cut to the one before it
_FEWEST_STRETCHES = 24

# In standard errors. It takes more to raise an alarm than to keep one, or it would flicker.
TO_RAISE, TO_KEEP = 3.9, 3.0


def stretch_starts(scored: Scored) -> NDArray[np.intp]:
    """The rows that begin each stretch of time, from 0. Stretches are short at the end, where a change is news.

    Records of one moment are never parted, since their order may only be that of a sorted file.
    """
    after = scored.counts[::-1].cumsum()[::-1]
    starts, wanted, longest = [], float(FEWEST_ON_A_SIDE), max(after[0] / _FEWEST_STRETCHES, FEWEST_ON_A_SIDE)
    while wanted <= after[0] - FEWEST_ON_A_SIDE:
        start = int(scored.times.searchsorted(scored.times[np.searchsorted(-after, -wanted, side="right") - 1]))
        if after[0] - after[start] < FEWEST_ON_A_SIDE:
            break
        starts.append(start)
        wanted = after[start] + np.clip((_GROWTH - 1) * after[start], FEWEST_ON_A_SIDE, longest)
    return np.array([0, *reversed(starts)], np.intp)


def every_start(scored: Scored) -> NDArray[np.intp]:
    """Like `stretch_starts`, with every moment that leaves enough records on both sides."""
    starts, before = np.flatnonzero(np.diff(scored.times)) + 1, scored.counts.cumsum() - scored.counts
    is_inside = (before[starts] >= FEWEST_ON_A_SIDE) & (scored.counts.sum() - before[starts] >= FEWEST_ON_A_SIDE)
    return np.append(0, starts[is_inside])


class Sides(NamedTuple):
    """A quantity on the two sides of each cut."""

    before: Doubles
    after: Doubles
    error: Doubles  # the standard error of their difference

    @property
    def z_scores(self) -> Doubles:
        return (self.after - self.before) / self.error


class Slopes(NamedTuple):
    """Sums by stretch, on the first axis, for the weighted regression of errors e on a value v."""

    products: Doubles  # Σ w v e
    squares: Doubles  # Σ w v²
    scatter: Doubles  # the variance of `products`, as the errors show it
    usual_scatter: Doubles  # and as the errors of all records suggest. Without a click, the first would be too low.

    @classmethod
    def by_record(cls, values: Doubles, errors: Doubles, weights: Doubles, counts: Doubles) -> "Slopes":
        """`values` may have further axes before the records'. Those become the last."""
        leverage = weights * values
        variance = np.average((errors - np.average(errors, weights=counts)) ** 2, weights=counts)
        sums = leverage * errors, leverage * values, (leverage * errors) ** 2 / counts, variance * leverage**2 / counts
        return cls(*(each.T for each in sums))

    def by_stretch(self, starts: NDArray[np.intp]) -> "Slopes":
        return Slopes(*(np.add.reduceat(each, starts) for each in self))

    def sides(self, inflation: Doubles | float = 1.0) -> Sides:
        """At the cut before each stretch but the first. `inflation` multiplies the variance."""
        earlier = Slopes(*(each.cumsum(axis=0)[:-1] for each in self))
        later = Slopes(*(each[::-1].cumsum(axis=0)[-2::-1] for each in self))
        (before, variance), (after, more_variance) = earlier._estimate(), later._estimate()
        return Sides(before, after, np.sqrt(inflation * (variance + more_variance)) + 1e-12)

    def likeliest(self, inflation: float) -> Doubles:
        """For dating a change: each cut's squared z-score, with errors taken to be alike on both sides."""
        return np.square(self._replace(scatter=self.usual_scatter).sides(inflation).z_scores)

    def restlessness(self, stretches: int) -> float:
        """How many times more than by chance the slope varied over the first stretches, at the least.

        What goes up and down every week has not changed by going down once more.
        """
        earlier = Slopes(*(each[:stretches][self.squares[:stretches] > 0] for each in self))
        if (freedom := len(earlier.squares) - 1) < 1:
            return 1.0
        slopes, variances = earlier._estimate()
        variances += 1e-24
        chi_squared = ((slopes - np.average(slopes, weights=1 / variances)) ** 2 / variances).sum()
        return max(1.0, float(chi_squared - 2 * np.sqrt(2 * freedom)) / freedom)

    def _estimate(self) -> tuple[Doubles, Doubles]:
        """The slope and its variance, which is infinite without records."""
        squares = np.where(self.squares > 0, self.squares, 1)
        variances = np.maximum(self.scatter, self.usual_scatter) / squares**2
        return self.products / squares, np.where(self.squares > 0, variances, np.inf)
