"""What held-out records say of a policy's choices, and when they say nothing."""

import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.answers import Interval, Verdict
from neuralcb.evaluation.estimators import Unseen, WeightedRewards, gain_over_log, gain_over_other
from neuralcb.evaluation.intervals import Mean
from neuralcb.evaluation.propensity import Propensities
from neuralcb.evaluation.replay import Choices
from neuralcb.evaluation.units import Units
from neuralcb.evaluation.weights import Weights, calibrated_weights, logged_weights
from neuralcb.records.log import Records

MOST_UNSUPPORTED_SHARE = 0.1
LEAST_EFFECTIVE_RECORDS = 10
_PLAUSIBLE_DEVIATIONS = 3  # from the mean reward, for the worth of an uncovered choice
_SURPRISE_DEVIATIONS = 2
_ANOTHER_SIZE = 10  # spans of the held-out rewards; a smaller sale must be common to pay, so some would be held out


class Contrast(NamedTuple):
    gain: Mean | None  # None where the log cannot tell
    differing: float  # the share of the records on which the two sides may differ
    unsupported: float  # the share on which they do, and the log cannot speak for one of them


class Evaluator:
    """Figures are in units of the largest reward, so that no square overflows; `in_units` turns them back."""

    def __init__(
        self,
        records: Records,
        logged_expected: NDArray[np.float64],
        others: Records,
        training_range: NDArray[np.float64],
        logger: Propensities | None,
    ) -> None:
        """`logged_expected` is the model's view of the logged actions. `logger` stands in for missing propensities.

        `others` are a sample of the training records, and `training_range` holds the ends of their rewards, if known.
        """
        self._actions = np.array(records.actions, object)
        self._propensities = records.propensities
        self._logger = logger
        self.units = Units.of(records)
        # Held-out records without a single click do not show what a click is worth. Other records may.
        is_constant = records.rewards.min() == records.rewards.max()
        known = np.append(records.rewards, others.rewards) if is_constant else records.rewards
        counts = np.append(records.counts, others.counts) if is_constant else records.counts
        # Nor do records that show only the cost of each letter tell what a sale is worth.
        missed = _of_another_size(training_range, known)
        known, counts = np.append(known, missed), np.append(counts, np.ones(len(missed)))
        self._range = float(known.min()), float(known.max())
        self._unit = float(np.abs(known).max()) or 1.0
        self.rewards = records.rewards / self._unit
        self.lowest, self.highest = self._range[0] / self._unit, self._range[1] / self._unit
        self.unseen = self._unseen(self._scaled(logged_expected), known / self._unit, counts, missed / self._unit)

    def in_units(self, figure: float) -> float:
        return min(max(float(figure) * self._unit, -sys.float_info.max), sys.float_info.max) + 0.0  # never -0.0

    def interval(self, mean: Mean, within: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
        """In the reward's units. Its ends are cut to `within`, unless the estimate itself lies outside."""
        estimate = round(mean.estimate, 12)  # a policy that copies the log gains 0, not 1e-17
        low, high = min(max(mean.low, within[0]), estimate), max(min(mean.high, within[1]), estimate)
        return Interval(estimate=self.in_units(estimate), low=self.in_units(low), high=self.in_units(high))

    def logged_value(self) -> Mean:
        return Mean(self.rewards, self.units, self.lowest, self.highest)

    def weigh(self, choices: Choices, rows: NDArray[np.intp] | None = None) -> WeightedRewards:
        """The choices on all records, or on those in `rows`."""
        rows = np.arange(len(self.rewards)) if rows is None else rows
        choices = choices.take(rows)
        return WeightedRewards(self.rewards[rows], self._scaled(choices.expected), self._weights(choices, rows))

    def over_log(self, choices: Choices, group: NDArray[np.intp] | None = None) -> Contrast:
        """A policy against the log. A `group` holds rows."""
        weighted = self.weigh(choices, group)
        choices = choices if group is None else choices.take(group)
        gain = gain_over_log(weighted, self.unseen) if is_identifiable(weighted, choices) else None
        return Contrast(gain, 1.0, unsupported_share(weighted, choices))

    def compare(self, choices: Choices, other: Choices, group: NDArray[np.intp] | None = None) -> Contrast:
        """One policy against another. Only the records on which they differ count."""
        units = self.units if group is None else self.units.take(group)
        group = np.arange(len(self.rewards)) if group is None else group
        places = np.flatnonzero(choices.actions[group] != other.actions[group])
        if not len(rows := group[places]):
            return Contrast(Mean(np.zeros(len(group)), units, 0, 0), 0.0, 0.0)
        one, two = (_distrusted_if_thin(self.weigh(policy, rows)) for policy in (choices, other))
        differing = one.units.records / units.records
        unsupported = differing * max(
            unsupported_share(one, choices.take(rows)), unsupported_share(two, other.take(rows))
        )
        gain = gain_over_other(one, two, places, units, self.unseen) if unsupported <= MOST_UNSUPPORTED_SHARE else None
        return Contrast(gain, differing, unsupported)

    def _scaled(self, expected: NDArray[np.float64]) -> NDArray[np.float64]:
        # A prediction beyond every reward only adds variance.
        return np.clip(expected, *self._range) / self._unit

    def _weights(self, choices: Choices, rows: NDArray[np.intp]) -> Weights:
        matches = choices.actions == self._actions[rows]
        missing, units = np.isnan(self._propensities[rows]), self.units.take(rows)
        values, uncovered = np.zeros(len(rows)), np.zeros(len(rows))
        logged = logged_weights(matches[~missing], self._propensities[rows[~missing]], units.take(~missing))
        values[~missing], uncovered[~missing] = logged.values, logged.uncovered
        if self._logger is not None and missing.any():
            guesses = self._logger.of(rows[missing], choices.actions[missing].tolist())
            estimated = calibrated_weights(matches[missing], guesses, units.take(missing))
            values[missing], uncovered[missing] = estimated.values, estimated.uncovered
        # A gap too small to stand out from chance still counts where the model points to it and no record fills it.
        doubted = ~choices.supported
        if (unfilled := units.total(doubted * (1 - values)) - units.total(uncovered)) > 0:
            uncovered[doubted] = np.minimum(uncovered[doubted] + unfilled / units.total(doubted), 1)
        return Weights(values, uncovered, units)

    def _unseen(
        self,
        expected: NDArray[np.float64],
        known: NDArray[np.float64],
        counts: NDArray[np.float64],
        missed: NDArray[np.float64],
    ) -> Unseen:
        """`known` holds the rewards, and others from the same log if those are all equal, and the `missed`."""
        rewards, mean = self.rewards, self.units.mean(self.rewards)
        spread = np.sqrt(np.average((known - np.average(known, weights=counts)) ** 2, weights=counts))
        errors = (known - rewards[0]) if rewards.min() == rewards.max() else (rewards - expected)
        errors = np.append(errors, missed - mean)
        # A model that was never wrong on these records may be wrong on the next.
        below = min(errors.min(), max(-_SURPRISE_DEVIATIONS * spread, self.lowest - expected.max()))
        above = max(errors.max(), min(_SURPRISE_DEVIATIONS * spread, self.highest - expected.min()))
        reach = _PLAUSIBLE_DEVIATIONS * spread
        return Unseen(errors=(below, above), rewards=(max(self.lowest, mean - reach), min(self.highest, mean + reach)))


def verdict_on(gain: Interval | None) -> Verdict:
    if gain is None:
        return "not_identifiable"
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else "unclear"


def is_identifiable(weighted: WeightedRewards, choices: Choices) -> bool:
    is_supported = unsupported_share(weighted, choices) <= MOST_UNSUPPORTED_SHARE
    return is_supported and weighted.weights.effective_sample_size >= LEAST_EFFECTIVE_RECORDS


def unsupported_share(weighted: WeightedRewards, choices: Choices) -> float:
    """The model and the weights can each overlook a gap in the log, so the one that sees more is believed."""
    return max(weighted.units.mean(weighted.weights.uncovered), weighted.units.mean(~choices.supported))


def _of_another_size(ends: NDArray[np.float64], rewards: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        reach = _ANOTHER_SIZE * np.ptp(rewards)
        return np.extract((ends < rewards.min() - reach) | (ends > rewards.max() + reach), ends)


def _distrusted_if_thin(weighted: WeightedRewards) -> WeightedRewards:
    if weighted.weights.effective_sample_size >= LEAST_EFFECTIVE_RECORDS:
        return weighted
    rows = len(weighted.rewards)
    return replace(weighted, weights=Weights(np.zeros(rows), np.ones(rows), weighted.units))
