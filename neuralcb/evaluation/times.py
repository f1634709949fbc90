"""The stretches of time within which actions are compared."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.replay import numbered
from neuralcb.records.log import Records
from neuralcb.records.periods import Periods, cycle_places

_MOST_ACTIONS = 8  # the rarer ones are taken together
_HALVINGS = 3  # so at most seven switches
_SURPRISE, _SURPRISE_PER_ACTION = 20.0, 3.0  # a chi-squared that the best cut of a steady log hardly ever reaches


def time_groupings(records: Records, weights: NDArray[np.float64]) -> list[NDArray[np.intp]]:
    """Each record's period, weekday and time of day. Only records of some weight shape the periods.

    A period also begins where the logger switched. A sale that came with the switch would otherwise pass for an effect.
    """
    times = records.timestamps
    rows = np.flatnonzero((weights > 0) & ~np.isnan(times))
    if not len(rows):
        return []
    rows = rows[np.argsort(times[rows], kind="stable")]
    common = {action: place for place, (action, _) in enumerate(Counter(records.actions).most_common(_MOST_ACTIONS))}
    taken = numbered(records.actions, common, len(common))[rows] == np.arange(len(common) + 1)[:, None]
    periods = Periods.of(times[rows], weights[rows])
    starts = sorted({*periods.starts, *_switches(times[rows], taken * weights[rows], _HALVINGS)})
    return [replace(periods, starts=starts).places(times), *cycle_places(times)]


def _switches(times: NDArray[np.float64], taken: NDArray[np.float64], halvings: int) -> list[float]:
    """Binary segmentation of rising times. `taken` is (actions, times), in records."""
    cuts = np.flatnonzero(np.diff(times)) + 1
    if not halvings or not len(cuts):
        return []
    taken = taken[taken.any(axis=1)]
    before, total = taken.cumsum(axis=1)[:, cuts - 1], taken.sum()
    sizes, shares = before.sum(axis=0), taken.sum(axis=1, keepdims=True) / total
    squares = ((before - shares * sizes) ** 2 / shares).sum(axis=0) / (sizes * (1 - sizes / total))
    if squares.max() < _SURPRISE + _SURPRISE_PER_ACTION * len(taken):
        return []
    cut = cuts[squares.argmax()]
    earlier, later = (_switches(times[side], taken[:, side], halvings - 1) for side in (slice(cut), slice(cut, None)))
    return [*earlier, float(times[cut]), *later]
