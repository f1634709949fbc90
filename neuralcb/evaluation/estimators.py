"""A policy's value, and its gain over the log or over another policy, as means of one term for each record."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.intervals import Mean
from neuralcb.evaluation.units import Units
from neuralcb.evaluation.weights import Weights

Range = tuple[float, float]


@dataclass(frozen=True)
class WeightedRewards:
    """One policy on some records."""

    rewards: NDArray[np.float64]
    expected: NDArray[np.float64]  # a model's expected reward for the policy's action
    weights: Weights

    @property
    def units(self) -> Units:
        return self.weights.units

    @property
    def direct(self) -> float:
        return self.units.mean(self.expected)

    @property
    def ips(self) -> float:
        return self.units.mean(self.weights.values * self.rewards)

    @property
    def self_normalised_ips(self) -> float:
        return self.units.mean(self.leverage * self.rewards)

    @property
    def doubly_robust(self) -> float:
        """Right if either the expected rewards or the weights are. Self-normalised, so a constant error cancels."""
        return self.direct + self._correction

    @cached_property
    def leverage(self) -> NDArray[np.float64]:
        """The weights, scaled to average 1: how far each record's reward moves its term."""
        values = self.weights.values
        return values / self.units.mean(values) if values.any() else values

    @cached_property
    def terms(self) -> NDArray[np.float64]:
        """They average to `doubly_robust`, and scatter as it does."""
        corrected = self.expected + self._correction
        return corrected + self.leverage * (self.rewards - corrected)

    @cached_property
    def _correction(self) -> float:
        return self.units.mean(self.leverage * (self.rewards - self.expected))

    def bias(self, plausible: Range) -> Range:
        """The most that the value lies below and above the estimate, if uncovered choices earn anything plausible."""
        assumed = self.expected + self._correction
        down, up = np.maximum(assumed - plausible[0], 0), np.maximum(plausible[1] - assumed, 0)
        return self.units.mean(self.weights.uncovered * down), self.units.mean(self.weights.uncovered * up)


@dataclass(frozen=True)
class Unseen:
    """What the records do not show, and intervals must allow for."""

    errors: Range  # how far a reward may fall below and above its expected value
    rewards: Range  # what an uncovered choice may earn on average


def value(weighted: WeightedRewards, unseen: Unseen) -> Mean:
    return _mean(weighted.terms, weighted.units, weighted.leverage, unseen, weighted.bias(unseen.rewards))


def gain_over_log(weighted: WeightedRewards, unseen: Unseen) -> Mean:
    terms = weighted.terms - weighted.rewards
    return _mean(terms, weighted.units, weighted.leverage - 1, unseen, weighted.bias(unseen.rewards))


def gain_over_other(
    weighted: WeightedRewards, other: WeightedRewards, rows: NDArray[np.intp], units: Units, unseen: Unseen
) -> Mean:
    """Both hold the `rows` on which the policies differ. On the other rows of `units`, the gain is exactly 0."""
    share = weighted.units.records / units.records
    (down, up), (other_down, other_up) = weighted.bias(unseen.rewards), other.bias(unseen.rewards)
    terms = np.zeros(len(units.counts))
    terms[rows] = weighted.terms - other.terms
    bias = share * (down + other_up), share * (up + other_down)
    return _mean(terms, units, weighted.leverage - other.leverage, unseen, bias)


def _mean(terms: NDArray[np.float64], units: Units, leverage: NDArray[np.float64], unseen: Unseen, bias: Range) -> Mean:
    """The adverse record that intervals allow for has both the largest leverage and the largest error."""
    extremes = units.mean(terms) + np.outer([leverage.min(), leverage.max()], unseen.errors)
    return Mean(terms, units, float(extremes.min()), float(extremes.max()), *bias)
