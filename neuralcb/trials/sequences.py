"""Intervals and tests that hold however often they are read.

The interval is a normal-mixture confidence sequence (Robbins, 1970), around a difference of two means whose variance is
taken by unit. That is valid for large samples. Three allowances keep it honest for small and skewed ones, and
`python -m benchmarks.trials` measures how well.
"""

import math
import sys
from fractions import Fraction
from typing import NamedTuple

from neuralcb.answers import Interval
from neuralcb.trials.sums import ONE, Groups, Powers

_ERROR_RATE = 0.05
_MIXTURE_DECISIONS = 25  # the interval is tightest, at 3.0 standard errors, with some hundreds in each group
_MISMATCH_ERROR_RATE = 0.001
_MISMATCH_PRIOR_UNITS = 20


class _Spread(NamedTuple):
    """One amount in one group. A unit's residual is its total, less the group's mean for each of its decisions."""

    units: int
    decisions: int
    concentration: Fraction  # 1 over the number of equally busy units that the group is worth
    mean: Fraction
    squares: Fraction  # the sum of the squared residuals
    cubes: Fraction

    @classmethod
    def of(cls, powers: Powers, name: str) -> "_Spread":
        (units, n, nn, nnn), (y, yn, ynn, yy, yyn, yyy) = powers.sizes, powers.of(name)
        mean = Fraction(y, n)
        squares, cubes = yy - 2 * mean * yn + mean**2 * nn, yyy - 3 * mean * yyn + 3 * mean**2 * ynn - mean**3 * nnn
        return cls(units, n, Fraction(nn, n * n), mean, squares, cubes)


def mean_of(powers: Powers, name: str) -> float | None:
    """For each decision."""
    return _as_float(Fraction(powers.of(name)[0], powers.sizes[1])) if powers.sizes[1] else None


def gain_of(groups: Groups, name: str) -> Interval | None:
    """The model's mean less the control group's. None if the units are too few, or nothing has varied yet."""
    if (reach := squared_reach(groups, name)) is None:
        return None
    model, control = (_Spread.of(powers, name).mean for powers in groups)
    return as_interval(model - control, reach)


def as_interval(gain: Fraction, squared_reach: Fraction) -> Interval:
    reach = math.isqrt(math.ceil(squared_reach)) + 1
    return Interval(estimate=_as_float(gain), low=_as_float(gain - reach), high=_as_float(gain + reach))


def squared_reach(groups: Groups, name: str) -> Fraction | None:
    """The square of half the width of the gain's interval."""
    if not has_enough_units(groups):
        return None
    model, control = both = [_Spread.of(powers, name) for powers in groups]
    gain, squares, units = model.mean - control.mean, model.squares + control.squares, model.units + control.units
    # Each group gets one more unit, as far out as the skew of the data or the gain itself says that units can lie.
    skew = (abs(model.cubes) + abs(control.cubes)) / squares if squares else 0
    unseen = max(skew, abs(gain) * (model.decisions + control.decisions) / units)
    # A group that happens to have had none of the rare large rewards is no steadier than the two together.
    variance = sum((max(each.squares, squares * each.units / units) + unseen**2) / each.decisions**2 for each in both)
    if not variance:
        return None
    # Residuals around a group's own mean understate how far that mean is off, the more so the fewer its units.
    boundary = _squared_boundary(model.decisions, control.decisions)
    return Fraction(boundary * variance / (1 - boundary * (model.concentration + control.concentration)))


def has_enough_units(groups: Groups) -> bool:
    """Not while a few units hold most of a group's decisions, since their habits would pass for a gain."""
    sizes = [powers.sizes for powers in groups]
    if not all(n for _, n, _, _ in sizes):
        return False
    return _squared_boundary(*(n for _, n, _, _ in sizes)) * sum(Fraction(nn, n * n) for _, n, nn, _ in sizes) < 1


def fits_share(groups: Groups, share: float) -> bool:
    """Whether the numbers of units could come from this share. By Ville's inequality, over a beta mixture of shares."""
    model, control = (powers.sizes[0] for powers in groups)
    if share == 1:
        return not model
    prior = _MISMATCH_PRIOR_UNITS * share + 1, _MISMATCH_PRIOR_UNITS * (1 - share) + 1
    if_other = _log_beta(prior[0] + control, prior[1] + model) - _log_beta(*prior)
    return if_other - control * math.log(share) - model * math.log1p(-share) < -math.log(_MISMATCH_ERROR_RATE)


def _squared_boundary(model_decisions: int, control_decisions: int) -> Fraction:
    """In standard errors, where a single look would have 1.96."""
    information = model_decisions * control_decisions / (model_decisions + control_decisions) / _MIXTURE_DECISIONS
    return Fraction((1 + 1 / information) * math.log((1 + information) / _ERROR_RATE**2))


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _as_float(amount: Fraction) -> float:
    most = Fraction(sys.float_info.max)
    return float(max(-most, min(amount / ONE, most)))
