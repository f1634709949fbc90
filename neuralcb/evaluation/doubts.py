"""Reasons to doubt an evaluation, each with its cure."""

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.estimators import WeightedRewards
from neuralcb.evaluation.units import Units
from neuralcb.evaluation.weights import logged_weights
from neuralcb.records.log import Records

_STANDARD_ERRORS = 4.0  # a log may have thousands of actions, and each is tested
_TOLERATED_ERROR = 0.1  # rounded propensities are a little off, which a large log would show
_FEW_EFFECTIVE_RECORDS = 30
_NOTABLE_GAP = 0.02
_CURE = "Log the probability of the action that was taken, or leave propensities out to have them estimated."


def doubts(records: Records, weighted: WeightedRewards, subject: str = "the model") -> list[str]:
    """`subject` names who made the choices that were weighted."""
    has_propensity = ~np.isnan(records.propensities)
    propensities, units = records.propensities[has_propensity], weighted.units.take(has_propensity)
    actions = np.array(records.actions, object)[has_propensity]
    matches = weighted.weights.values[has_propensity] > 0
    found = [
        _too_low(actions, propensities, units) or _too_high(propensities, units),
        _gap_in_logged(matches, propensities, units, weighted.units.records, subject),
        _few_matches(weighted, subject),
        _dominant_reward(records, weighted, subject),
    ]
    return [doubt for doubt in found if doubt]


def _too_low(actions: NDArray[np.object_], propensities: NDArray[np.float64], units: Units) -> str | None:
    """One action's records, each standing for 1 / propensity, cannot stand for more records than there are."""
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(action, len(numbers)) for action in actions], np.intp)
    count = units.records
    weights = 1 / np.maximum(propensities, 1 / max(count, 1))
    # What one unit did with one action is one draw.
    _, draw = np.unique(units.places * len(numbers) + codes, return_inverse=True)
    drawn = np.bincount(draw, units.counts * weights)[draw] / units.repeats[units.places]
    totals, noise = (
        np.bincount(codes, units.counts * weights),
        np.sqrt(np.bincount(codes, units.counts * weights * drawn)),
    )
    excess = totals - count - np.maximum(_STANDARD_ERRORS * noise, _TOLERATED_ERROR * count)
    if not (excess > 0).any():
        return None
    action = list(numbers)[int(excess.argmax())]
    return f"The logged propensities do not fit the log: {action!r} was taken more often than they allow. {_CURE}"


def _too_high(propensities: NDArray[np.float64], units: Units) -> str | None:
    """Nine records with a propensity of 0.9 imply one that took another action, with a propensity below a half."""
    is_likely = propensities > 0.5
    odds = is_likely * (1 - propensities) / np.maximum(propensities, 0.5)
    implied, seen = units.total(odds), units.total(~is_likely)
    noise = np.sqrt(2 * implied * units.design_effect(odds - ~is_likely))
    if implied - seen <= max(_STANDARD_ERRORS * noise, _TOLERATED_ERROR * implied):
        return None
    return f"The logged propensities do not fit the log: it lacks the less likely actions that they imply. {_CURE}"


def _gap_in_logged(
    matches: NDArray[np.bool_], propensities: NDArray[np.float64], units: Units, records: float, subject: str
) -> str | None:
    share = units.total(logged_weights(matches, propensities, units).uncovered) / records
    if share < _NOTABLE_GAP:
        return None
    return (
        f"By the logged propensities, the log could not have made {share:.0%} of {subject}'s choices. "
        "Either it needs more exploration, or the propensities are too high and do not fit the log."
    )


def _few_matches(weighted: WeightedRewards, subject: str) -> str | None:
    size = round(weighted.weights.effective_sample_size)
    if size >= _FEW_EFFECTIVE_RECORDS:
        return None
    cure = (
        "A longer or more varied log helps."
        if weighted.units.are_single_records
        else "A unit counts once, so more units help."
    )
    return f"The records that match {subject}'s choices are worth only {size}. {cure}"


def _dominant_reward(records: Records, weighted: WeightedRewards, subject: str) -> str | None:
    squares = (weighted.rewards - weighted.units.mean(weighted.rewards)) ** 2
    if squares.max() <= weighted.units.total(squares) / 2:
        return None
    reward = records.rewards[squares.argmax()]
    return (
        f"One reward, {reward:.6g}, outweighs all others that {subject} was judged on. "
        "If it is a mistake, remove its record."
    )
