"""The chance that each action had, in records that came without a propensity.

The figures only rank the records; `weights.py` calibrates them. So they may be rough, but the model of the logger
must not have seen the records that they rank.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.replay import numbered
from neuralcb.evaluation.times import time_groupings
from neuralcb.records.log import Records

_LEAST_ODDS = 1e-9
_ROWS_AT_A_TIME = 2_000


class Propensities:
    def __init__(self, records: Records, actions: Sequence[str], odds: NDArray[np.float32]) -> None:
        """`odds` is (records, actions), by the logger's model, which knows neither the time nor what was eligible."""
        self._places = {action: place for place, action in enumerate(actions)}
        self._odds = np.zeros((len(odds), len(actions) + 1), odds.dtype)  # the last is for any other action
        np.maximum(odds, _LEAST_ODDS, out=self._odds[:, :-1])
        for row, offers in enumerate(records.eligible):
            if offers is not None:
                barred = np.ones(len(actions), np.bool_)
                barred[[self._places[offer.id] for offer in offers if offer.id in self._places]] = False
                self._odds[row, :-1][barred] *= _LEAST_ODDS
        self._odds /= self._odds.sum(axis=1, keepdims=True)

        # Records that carry propensities probably had another writer, such as this service.
        counts = records.counts * np.isnan(records.propensities)
        taken = self._numbered(records.actions)
        if counts.any():
            for places in time_groupings(records, counts) or [np.zeros(len(records), np.intp)]:
                self._follow_time(places, taken, counts)

    def of(self, rows: NDArray[np.intp], actions: Sequence[str]) -> NDArray[np.float64]:
        """The uncalibrated probability of one action in each of these records."""
        return self._odds[rows, self._numbered(actions)].astype(np.float64).clip(min=_LEAST_ODDS)

    def _follow_time(self, places: NDArray[np.intp], actions: NDArray[np.intp], counts: NDArray[np.float64]) -> None:
        """Scale each action's odds by how much more often than foreseen it was taken in each stretch of time."""
        in_period = [np.flatnonzero(places == period) for period in range(places.max() + 1)]
        foreseen = np.array([sum(counts[rows] @ self._odds[rows] for rows in _in_parts(each)) for each in in_period])
        taken = np.zeros_like(foreseen)
        np.add.at(taken, (places, actions), counts)
        # Only what exceeds the scatter of chance is believed.
        variance = max(0.0, ((taken - foreseen) ** 2 - foreseen).sum() / (foreseen**2).sum())
        for each, ratios in zip(in_period, (taken * variance + 1) / (foreseen * variance + 1), strict=True):
            for rows in _in_parts(each):
                self._odds[rows] *= ratios
        self._odds /= self._odds.sum(axis=1, keepdims=True)

    def _numbered(self, actions: Sequence[str]) -> NDArray[np.intp]:
        return numbered(actions, self._places, len(self._places))


def _in_parts(rows: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """With many actions, a copy of all the odds would take hundreds of megabytes."""
    return np.array_split(rows, len(rows) // _ROWS_AT_A_TIME + 1)
