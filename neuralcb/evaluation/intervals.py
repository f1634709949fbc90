"""Intervals and p-values for a mean whose terms are skewed, as weighted rewards and rare clicks are.

The Bayesian bootstrap (Rubin 1981) gives the mean a distribution by weighting the terms at random. Like a normal
interval, it knows only what the sample holds: with no click among the heavy records it is sure that there are none.
So each bound is taken after adding half a record of the most adverse kind that might have been seen. For clicks of
equal weight that is close to Jeffreys' interval. A saddlepoint formula (r*) stands in for resampling, which makes
it fast, free of chance, and accurate far into the tail. Where records have units, the units are weighted instead.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import ndtri, stdtr, stdtrit

from neuralcb.evaluation.units import Units

_TAIL = 0.025  # on each side of a 95% interval
_ADVERSE_RECORDS_IN_A_BOUND = 0.5
_ADVERSE_RECORDS_IN_A_TEST = 1.0  # half a record is right on average, but up to five times too bold far in the tail
_ROUNDING = 1e-12  # callers scale rewards to at most 1, so a smaller difference is no difference


@dataclass(frozen=True)
class Mean:
    """A quantity estimated by the mean of one term for each record."""

    terms: NDArray[np.float64]  # one for each row of `units`
    units: Units
    lowest_term: float  # the most extreme terms that another record might bring
    highest_term: float
    bias_down: float = 0.0  # how far the truth may lie from the mean for reasons that more records would not cure
    bias_up: float = 0.0
    widening: float = 1.0  # stretches the interval about the estimate, for a dependence that the terms do not show

    @cached_property
    def estimate(self) -> float:
        return self.units.mean(self.terms)

    @property
    def low(self) -> float:
        return self._end(-self._tail(-1, _ADVERSE_RECORDS_IN_A_BOUND).bound(_TAIL), -self.bias_down)

    @property
    def high(self) -> float:
        return self._end(self._tail(1, _ADVERSE_RECORDS_IN_A_BOUND).bound(_TAIL), self.bias_up)

    @property
    def p_value(self) -> float:
        """One-sided, for "the quantity is above 0". It is a little stricter than asking that of `low`."""
        distance = (self.estimate / self.widening - self.bias_down) / self._student_factor
        z_score = self._tail(-1, _ADVERSE_RECORDS_IN_A_TEST).z_score(distance - self.estimate)
        return float(stdtr(self._degrees_of_freedom, -z_score * self._student_factor))

    def reaching(self, shift: float) -> "Mean":
        """With room for a truth that lies this much higher, or lower."""
        return replace(self, bias_down=self.bias_down + max(-shift, 0), bias_up=self.bias_up + max(shift, 0))

    def _end(self, bound: float, bias: float) -> float:
        end = bound + (self._student_factor - 1) * (bound - self.estimate) + bias
        return end + (self.widening - 1) * (end - self.estimate)

    def _tail(self, sign: int, adverse_records: float) -> "_UpperTail":
        """Of the mean if `sign` is 1, and of its negative if it is -1."""
        units, extreme = self.units, self.highest_term if sign > 0 else self.lowest_term
        if units.are_single_records:
            return _UpperTail(sign * self.terms, units.counts, sign * extreme, adverse_records)
        # The adverse unit holds one adverse record if records are independent, and nothing else if they are alike.
        share = units.design_effect(self.terms) * units.repeats.sum() / units.records
        extreme = self.estimate + share * (extreme - self.estimate) if len(units.sizes) > 1 else extreme
        return _UpperTail(sign * self._unit_terms, units.repeats, sign * extreme, adverse_records)

    @cached_property
    def _unit_terms(self) -> NDArray[np.float64]:
        """The jackknife's pseudo-values: how far the ratio of sums moves without each unit.

        A unit's own deviation would understate a large unit, which pulls the mean towards itself.
        """
        units = self.units
        others = np.maximum(units.records - units.sizes, 1)
        moves: NDArray[np.float64] = units.sums(self.terms - self.estimate) / others * (units.repeats.sum() - 1)
        return moves - float(np.average(moves, weights=units.repeats)) + self.estimate

    @cached_property
    def _degrees_of_freedom(self) -> float:
        if self.units.are_single_records:
            return math.inf  # the adverse record is allowance enough
        return max(1.0, self.units.effective_number(np.ones(len(self.terms))) - 1)

    @property
    def _student_factor(self) -> float:
        """A few units tell little of how much units differ, so their interval is stretched as Student's is."""
        return float(stdtrit(self._degrees_of_freedom, _TAIL) / stdtrit(math.inf, _TAIL))


class _UpperTail:
    """The upper half of the mean's distribution, traced by tilting the sample towards its largest term."""

    _MOST_TILT = 25.0

    def __init__(
        self, terms: NDArray[np.float64], counts: NDArray[np.float64], highest_term: float, adverse_records: float
    ) -> None:
        values = np.append(terms, max(highest_term, terms.max()))
        self._counts = np.append(counts, adverse_records)
        self._centre = float(np.average(values, weights=self._counts))
        self._reach = float(values[-1] - self._centre)
        self._is_flat = self._reach < _ROUNDING
        self._values = (values - self._centre) / max(self._reach, _ROUNDING)

    def bound(self, chance: float) -> float:
        """The value that the mean exceeds with that chance."""
        if self._is_flat:
            return round(self._centre, 12)
        wanted = -float(ndtri(chance))
        mean, _ = self._solve(lambda mean, z_score: z_score - wanted)
        return self._centre + self._reach * mean

    def z_score(self, value: float) -> float:
        """How far out `value` lies; minus infinity in the lower half, where nothing is worth telling apart."""
        if value <= self._centre + _ROUNDING:
            return -math.inf
        if self._is_flat:
            return math.inf
        wanted = (value - self._centre) / self._reach
        return self._solve(lambda mean, z_score: mean - wanted)[1]

    def _solve(self, excess: Callable[[float, float], float]) -> tuple[float, float]:
        """The point of the tail at which `excess`, which rises along it, is 0; or else the nearer end."""
        # The formula is 0/0 without tilt, so start a hundredth of a standard error out.
        least = math.log(0.01 / math.sqrt(self._counts @ self._values**2))
        for end, side in ((least, 1), (self._MOST_TILT, -1)):
            if side * excess(*(point := self._tilted(end))) >= 0:
                return point
        return self._tilted(brentq(lambda tilt: excess(*self._tilted(tilt)), least, self._MOST_TILT, xtol=1e-5))

    def _tilted(self, log_odds: float) -> tuple[float, float]:
        """A value of the mean, and the normal z-score that is as far out as that value."""
        tilt = 1 / (1 + math.exp(-log_odds))
        divisors = 1 - tilt * self._values
        shares = self._counts / divisors
        mean = float(shares @ self._values / shares.sum())
        log_ratio = self._counts @ np.log1p(-tilt * self._values) - self._counts.sum() * math.log1p(-tilt * mean)
        root = math.sqrt(2 * log_ratio)
        wald = tilt * math.sqrt(self._counts @ ((self._values - mean) / divisors) ** 2)
        return mean, root + math.log(wald / root) / root
