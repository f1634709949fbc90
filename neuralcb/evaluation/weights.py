"""How many of a policy's choices each matching record stands for, and which choices no record stands for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from neuralcb.evaluation.units import Units

_LEAST_PROPENSITY = 1e-12
_GAP_STANDARD_ERRORS = 3.0
_GAP_CHANCE = 0.001
_MATCHES_FOR_A_RATE = 8
_LEAST_MATCHES_IN_A_GROUP = 3


@dataclass(frozen=True)
class Weights:
    """Each array has one entry for each row."""

    values: NDArray[np.float64]  # 1 / propensity where the log took the policy's action, else 0
    uncovered: NDArray[np.float64]  # the chance that the log could never have taken the policy's action there
    units: Units

    @property
    def effective_sample_size(self) -> float:
        return self.units.effective_number(self.values)


def logged_weights(matches: NDArray[np.bool_], propensities: NDArray[np.float64], units: Units) -> Weights:
    """Weights from true propensities.

    They average 1 if the log could have taken every one of the policy's actions. A shortfall beyond chance is the
    share that it could not, whatever the model believes.
    """
    values = matches / np.maximum(propensities, _LEAST_PROPENSITY)
    if not matches.any():
        return Weights(values, np.ones(len(values)), units)
    shortfall = units.records - units.total(values)
    # A sample that lacks some matches by chance lacks their variance too, so that is added back.
    variance = units.total(values * (values - 1)) / units.mean(values) * units.design_effect(values)
    if shortfall <= _GAP_STANDARD_ERRORS * np.sqrt(variance):
        return Weights(values, np.zeros(len(values)), units)
    return Weights(values, ~matches * shortfall / units.total(~matches), units)


def calibrated_weights(matches: NDArray[np.bool_], guesses: NDArray[np.float64], units: Units) -> Weights:
    """Weights from a classifier's guesses at the chance of a match, of which only the order is trusted.

    Isotonic regression groups the records so that the share of matches rises with the guess, and that share is the
    group's propensity. A run of the lowest guesses without a match, too long for chance, is uncovered.
    """
    if not matches.any():
        return Weights(np.zeros(len(matches)), np.ones(len(matches)), units)
    # Equal contexts must share a level whatever the rounding, or the order of a sorted log would pass for a signal.
    _, level = np.unique(np.log(guesses).round(2), return_inverse=True)
    draws = units.counts / units.design_effect(matches.astype(np.float64))  # a unit that keeps its action drew it once
    sizes, hits = (np.bincount(level, part).astype(np.float64) for part in (draws, draws * matches))
    gap = _levels_in_gap(sizes, hits)
    propensities = np.ones(len(sizes))
    propensities[gap:] = _rising_shares(sizes[gap:], hits[gap:])
    return Weights(matches / propensities[level], (level < gap).astype(np.float64), units)


def _levels_in_gap(sizes: NDArray[np.float64], hits: NDArray[np.float64]) -> int:
    first = int(np.argmax(hits > 0))
    end = int(np.searchsorted(hits.cumsum(), _MATCHES_FOR_A_RATE)) + 1
    # At one rate throughout, each of the first matches was as likely to fall on any of the records up to `end`.
    chance = (sizes[first:end].sum() / sizes[:end].sum()) ** hits[:end].sum()
    return first if chance < _GAP_CHANCE else 0


def _rising_shares(sizes: NDArray[np.float64], hits: NDArray[np.float64]) -> NDArray[np.float64]:
    ends = isotonic_regression(hits / sizes, weights=sizes).blocks[1:]
    # The lowest groups are picked for having few matches. Alone, they would make large weights out of chance.
    starts = [0]
    for end in ends[:-1]:
        if min(hits[starts[-1] : end].sum(), hits[end:].sum()) >= _LEAST_MATCHES_IN_A_GROUP:
            starts.append(end)
    shares = np.add.reduceat(hits, starts) / np.add.reduceat(sizes, starts)
    return np.repeat(shares, np.diff([*starts, len(sizes)]))
