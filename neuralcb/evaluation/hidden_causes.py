"""Ignored columns that predict both the action and the reward, and so may pass for an effect of the action.

A column sorts the records into groups. Half of the records show how each group departs from what the used features
predict, and the other half tests whether those departures come true. That is one test however many groups and actions
there are, so it serves numbers, categories and ids alike.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from neuralcb.evaluation.units import Units
from neuralcb.records.context_columns import Column, ContextColumns

Floats = NDArray[np.float64]

MOST_ACTIONS = 8  # the commonest ones, whose choice is tested

_FALSE_ALARM_CHANCE = 0.01  # for all the columns together
_SAMPLE_ROWS = 20_000
_SAMPLE_VALUES = 500_000  # of ignored columns; each text is read in Python
_MOST_INPUTS = 100
_RANGES = 8  # into which a column's ordered values are cut
_PRIOR_RECORDS = 10  # draws a small group's departure towards 0
_MOST_NAMED = 5
_ORDERED_CHARACTERS = 100
_DIGITS = re.compile(r"[0-9]+")


def hidden_cause_warnings(
    contexts: ContextColumns,
    ignored: Sequence[str],
    *,
    inputs: NDArray[np.float32],
    actions: NDArray[np.intp],
    odds: Floats,
    reward_residuals: Floats,
    units: NDArray[np.uint64],
    counts: Floats,
    seed: int,
) -> list[str]:
    """A warning for each of the `ignored` columns that predicts both, the clearest first.

    Give it the records whose propensities were estimated; logged ones allow for whatever the logger saw. `inputs` are
    the used features, encoded. `odds` is (records, actions): the logger's estimated probabilities, of all actions or
    of some. `actions` holds the taken one's column there, or -1. `reward_residuals` are the rewards less those
    expected of the taken actions, on any scale. `units` and `counts` are as in `Records`.
    """
    columns = {name: contexts.columns[name] for name in ignored if name in contexts.columns}
    if not columns or not reward_residuals.any():
        return []
    random = np.random.default_rng(seed)
    values = sum(len(column.rows) for column in columns.values())
    most_rows = min(_SAMPLE_ROWS, _SAMPLE_VALUES * len(counts) // values)
    if len(counts) > most_rows:  # records are drawn, since whole rows with weights would be no fair sample
        counts = random.binomial(counts.astype(np.int64), most_rows / counts.sum()).astype(np.float64)
    rows = np.flatnonzero(counts)
    halves = _halves(Units(counts[rows], units[rows]), random)
    if not all(half.records for half in halves):
        return []

    common = np.argsort(-np.bincount(actions[actions >= 0], minlength=odds.shape[1]), kind="stable")[:MOST_ACTIONS]
    taken = (actions[rows, None] == common).astype(np.float64)
    choices = taken - odds[np.ix_(rows, common)]
    rewards = reward_residuals[rows, None] / np.abs(reward_residuals).max()
    # Neither model is exact, and what they missed of the used features must not be laid to a column that echoes those.
    known = _leading_inputs(inputs[rows], np.hstack([choices, rewards]))
    tests = [_SplitTest(choices, known, halves), _SplitTest(rewards, np.hstack([known, taken]), halves)]

    strengths, groupings = {}, 0
    for name, column in ContextColumns(columns, contexts.times).take(rows).columns.items():
        z_scores = [min(test.z_score(groups) for test in tests) for groups in _groupings(column, len(rows))]
        strengths[name], groupings = max(z_scores), groupings + len(z_scores)
    bar = -ndtri(_FALSE_ALARM_CHANCE / max(groupings, 1))
    found = sorted((name for name in strengths if strengths[name] > bar), key=lambda name: -strengths[name])
    return [
        f"The column {name!r} is ignored, but it predicts both the logged action and the reward, so its influence may "
        "pass for that of the actions. If it was known when the action was chosen, use it as a feature (the model's "
        "`features` say why it is ignored), or log propensities."
        for name in found[:_MOST_NAMED]
    ]


class _SplitTest:
    """Whether groups of records differ in their `residuals` (rows, targets), beyond a linear fit to `known`."""

    def __init__(self, residuals: Floats, known: Floats, halves: tuple[Units, Units]) -> None:
        self._first, self._second = halves
        self._first_totals = self._first.counts[:, None] * _unexplained(residuals, known, self._first.counts)
        self._residuals = _unexplained(residuals, known, self._second.counts)
        self._covariance = (self._residuals.T * self._second.counts) @ self._residuals / self._second.records

    def z_score(self, groups: NDArray[np.intp]) -> float:
        sizes = np.bincount(groups, self._second.counts)
        totals = np.stack([np.bincount(groups, target) for target in self._first_totals.T], axis=1)
        departures: Floats = totals / (np.bincount(groups, self._first.counts)[:, None] + _PRIOR_RECORDS)
        departures -= sizes @ departures / self._second.records
        terms = (departures[groups] * self._residuals).sum(axis=1)
        # The first variance allows for units. The second holds where a group has happened to see no click.
        by_unit = self._second.repeats @ self._second.sums(terms) ** 2
        pooled = sizes @ ((departures @ self._covariance) * departures).sum(axis=1)
        deviation = float(np.sqrt(max(by_unit, pooled)))
        return self._second.total(terms) / deviation if deviation > 1e-12 else 0.0  # less is rounding


def _halves(units: Units, random: np.random.Generator) -> tuple[Units, Units]:
    """Both have every row, some with a count of 0. A unit goes whole to one, and a row without a unit is shared."""
    is_first = random.random(len(units.repeats))[units.places] < 0.5
    first = np.where(units.names == 0, random.binomial(units.counts.astype(np.int64), 0.5), is_first * units.counts)
    return Units(first, units.names), Units(units.counts - first, units.names)


def _leading_inputs(inputs: NDArray[np.float32], residuals: Floats) -> Floats:
    """A constant, and the inputs that go most closely with any of the residuals."""
    closeness = np.abs(inputs.T @ ((residuals - residuals.mean(axis=0)) / (residuals.std(axis=0) + 1e-12)))
    leading = np.argsort(-closeness.max(axis=1) / (inputs.std(axis=0) + 1e-6))[:_MOST_INPUTS]
    return np.hstack([np.ones((len(inputs), 1)), inputs[:, leading]])


def _unexplained(residuals: Floats, known: Floats, counts: Floats) -> Floats:
    weighted = known.T * counts
    return residuals - known @ np.linalg.lstsq(weighted @ known, weighted @ residuals)[0]


def _groupings(column: Column, rows: int) -> list[NDArray[np.intp]]:
    """Each row's group by value, and by range if there are many values. Group 0 is of the rows without a value."""
    keys = np.array(list(map(_sort_key, column.values))) if column.values.dtype == object else column.values
    _, places, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    by_value, by_range = np.zeros((2, rows), np.intp)
    by_value[column.rows] = 1 + places
    by_range[column.rows] = 1 + (_RANGES * (np.cumsum(sizes) - sizes) // len(keys))[places]
    return [by_value, by_range] if len(sizes) > _RANGES else [by_value]


def _sort_key(value: Any) -> str:
    """Puts `9 kg` before `10 kg`, and leaves ISO dates in their order."""
    padded = _DIGITS.sub(lambda digits: digits[0].zfill(12), str(value)[:_ORDERED_CHARACTERS])
    return padded[: 2 * _ORDERED_CHARACTERS]
